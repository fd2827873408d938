#pragma once

#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/commands.h"

namespace weir::simulation {

/// A command with its own copy of all that it points to.
class KeptCommand {
 public:
  explicit KeptCommand(core::Command command) : command_(std::move(command)) {
    if (auto* publish = std::get_if<core::Publish>(&command_)) {
      keep(publish->destination);
      keep(publish->messages);
    } else if (auto* ask = std::get_if<core::Ask>(&command_)) {
      keep(ask->destination);
      keep(ask->message);
    } else if (auto* transact = std::get_if<core::Transact>(&command_)) {
      keep(transact->acks);
      keep(transact->writes);
      keep(transact->publications);
    } else if (auto* settle = std::get_if<core::Settle>(&command_)) {
      keep(settle->settlements);
      keep(settle->publications);
      keep(settle->acks);
      keep(settle->writes);
    }
  }
  KeptCommand(KeptCommand&&) = default;

  [[nodiscard]] core::Command& get() { return command_; }

 private:
  void keep(std::string_view& view) { view = bytes_.emplace_back(view); }
  void keep(core::Settlement& settlement) { keep(settlement.receipt); }
  void keep(core::Publication& publication) {
    keep(publication.destination);
    keep(publication.message);
  }
  void keep(core::Write& write) {
    keep(write.bucket);
    keep(write.key);
    keep(write.value);
  }
  template <typename T>
  void keep(std::vector<T>& items) {
    for (T& item : items) {
      keep(item);
    }
  }

  core::Command command_;
  std::list<std::string> bytes_;
};

}  // namespace weir::simulation
