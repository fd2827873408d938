#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <random>
#include <string_view>
#include <thread>

#include "file.h"

/// A stand-in for a partner's bulk API. Its records are a folder: each upload is the file
/// open/JOB/KEY, and a commit moves the job to committed/JOB.
///
/// It is slow, and three in ten calls fail: about half of those after they have taken effect.
/// Nobody can tell the two apart, so both calls must be safe to repeat.
class Partner {
 public:
  enum class Answer : std::uint8_t { done, job_committed, failed };

  explicit Partner(const std::filesystem::path& folder)
      : folder_(folder), open_(folder / "open"), committed_(folder / "committed") {
    create_directories(open_);
    create_directories(committed_);
  }

  /// Adds orders to a job, which its first upload opens. `key` is an idempotency key: if any job
  /// has an upload with it, nothing is added and the answer is `done`.
  [[nodiscard]] Answer upload(std::string_view job, std::string_view key,
                              std::string_view orders) const {
    return call([&] {
      if (has_upload(open_, key) || has_upload(committed_, key)) {
        return Answer::done;
      }
      if (exists(committed_ / job)) {
        return Answer::job_committed;
      }
      const std::filesystem::path draft = folder_ / "draft";
      remove(draft);
      program::File(draft).write(0, orders);
      create_directory(open_ / job);
      rename(draft, open_ / job / key);
      return Answer::done;
    });
  }

  /// Closes a job for good, even one that has had no upload yet.
  [[nodiscard]] Answer commit(std::string_view job) const {
    return call([&] {
      if (!exists(committed_ / job)) {
        create_directory(open_ / job);
        rename(open_ / job, committed_ / job);
      }
      return Answer::done;
    });
  }

 private:
  static bool has_upload(const std::filesystem::path& jobs, std::string_view key) {
    for (const auto& job : std::filesystem::directory_iterator(jobs)) {
      if (exists(job.path() / key)) {
        return true;
      }
    }
    return false;
  }

  /// Whether a request, or an answer, gets through.
  static bool travel() {
    std::random_device random;
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 20));
    return random() % 6 != 0;
  }

  template <typename Work>
  [[nodiscard]] Answer call(Work work) const {
    Answer answer = Answer::failed;
    if (travel()) {
      const program::File turn(folder_ / "lock");
      turn.lock();
      answer = work();
    }
    return travel() ? answer : Answer::failed;
  }

  std::filesystem::path folder_;
  std::filesystem::path open_;
  std::filesystem::path committed_;
};
