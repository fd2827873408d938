#include <weir/client.h>

#include "broker/serve.h"
#include "client/cli/cli.h"

/// Read by jemalloc. Without its background thread, an idle broker would keep the memory of its
/// last burst.
extern "C" {
const char* malloc_conf = "background_thread:true";
}

int main(int argc, char** argv) {
  weir::disable_deadlock_detection();
  return weir::cli::run(argc, argv, weir::serve);
}
