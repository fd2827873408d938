#include <weir/client.h>

#include "broker/backup.h"
#include "broker/check.h"
#include "broker/serve.h"
#include "client/cli/cli.h"

/// Read by jemalloc. Without its background thread, an idle broker would keep the memory of its
/// last burst. Huge pages spare a tenth of the CPU time that a message takes, and with a single
/// arena an idle broker has few of them.
extern "C" {
const char* malloc_conf = "background_thread:true,thp:always,narenas:1";
}

int main(int argc, char** argv) {
  weir::disable_deadlock_detection();
  return weir::cli::run(argc, argv, {weir::serve, weir::check, weir::backup});
}
