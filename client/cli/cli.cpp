#include "client/cli/cli.h"

#include <fcntl.h>
#include <unistd.h>

#include "client/cli/flags.h"
#include "client/cli/output.h"
#include "client/cli/report.h"

namespace weir::cli {
namespace {

/// A closed standard descriptor would be given to the next socket, and messages written there would
/// count as printed. Each is filled with one that is open the wrong way, so that using it fails.
void occupy_closed_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) {
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

/// gRPC opens descriptors while it loads, and only this section runs earlier.
[[gnu::used,
  gnu::section(".preinit_array")]] void (*const before_libraries)() = occupy_closed_descriptors;

Result<> run_client(const ClientFlags& flags, const Command& command) {
  Result<Connection> connection = connect(flags);
  if (!connection) {
    return fail(connection.error());
  }
  return std::visit([&](const auto& verb) { return execute(*connection, verb); }, command);
}

Result<> run_backup(const ClientFlags& flags, BackupFlags backup, const FolderVerbs& verbs) {
  const Result<Connection> connection = connect(flags);
  if (!connection) {
    return fail(connection.error());
  }
  backup.client = {.servers = flags.servers, .timeout = connection->timeout};
  backup.json = flags.json;
  return verbs.backup(backup);
}

int finish(const Result<>& result) {
  if (!result) {
    note(result.error().message);
  }
  return static_cast<int>(result ? Status::done : status_of(result.error()));
}

}  // namespace

int run(int argc, char** argv, const FolderVerbs& verbs) {
  const Result<Invocation> invocation = parse_flags(argc, argv);
  if (!invocation) {
    return finish(fail(invocation.error()));
  }
  if (const auto* answer = std::get_if<Answer>(&invocation->verb)) {
    return finish(print(answer->text));
  }
  if (const auto* flags = std::get_if<ServeFlags>(&invocation->verb)) {
    return verbs.serve(*flags);
  }
  if (const auto* flags = std::get_if<CheckFlags>(&invocation->verb)) {
    return finish(verbs.check(*flags));
  }
  if (const auto* flags = std::get_if<BackupFlags>(&invocation->verb)) {
    return finish(run_backup(invocation->flags, *flags, verbs));
  }
  return finish(run_client(invocation->flags, std::get<Command>(invocation->verb)));
}

}  // namespace weir::cli
