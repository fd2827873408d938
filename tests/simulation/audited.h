#pragma once

#include "broker/audit/audit.h"
#include "tests/simulation/memory_store.h"

namespace weir::simulation {

/// What `weir check` says of a disk, and what salvage makes of it.
struct Audited {
  Audited(const Disk& disk, bool incomplete) {
    using storage::Table;
    const auto find_payload = [&](const std::string& key) {
      const auto found = disk.payloads.find(key);
      return found == disk.payloads.end() ? std::nullopt : std::optional(*found->second);
    };
    audit::Audit audit(find_payload, incomplete);
    for (const Table table : {Table::payloads, Table::records}) {
      for (const auto& [key, value] : table == Table::payloads ? disk.payloads : disk.records) {
        audit.add(table, {key, *value});
      }
    }
    report = audit.finish();
    mended.epoch = disk.epoch;
    for (auto& [table, key, value] : audit.take_mended().writes) {
      auto& keys = table == Table::payloads ? mended.payloads : mended.records;
      keys.erase(key);
      if (value) {
        keys.emplace(key, std::move(value));
      }
    }
  }

  audit::Report report;
  Disk mended;
};

}  // namespace weir::simulation
