#include <weir/client.h>

#include "broker/serve.h"
#include "client/cli/cli.h"

int main(int argc, char** argv) {
  weir::disable_deadlock_detection();
  return weir::cli::run(argc, argv, weir::serve);
}
