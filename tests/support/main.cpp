#define DOCTEST_CONFIG_IMPLEMENT
#include <absl/synchronization/mutex.h>
#include <doctest/doctest.h>

#include <csignal>

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return doctest::Context(argc, argv).run();
}
