#pragma once

#include "client/cli/connection.h"
#include "client/cli/output.h"
#include "client/cli/render.h"
#include "client/cli/report.h"

namespace weir::cli {

template <typename T>
Result<> show(const Connection& connection, const Result<T>& found) {
  return found ? print(render(*found, connection.json)) : fail(found.error());
}

/// Says nothing of a success unless JSON was asked for.
template <typename T>
Result<> show_changed(const Connection& connection, const Result<T>& changed) {
  return changed && !connection.json ? Result<>() : show(connection, changed);
}

/// Asks unless `yes`, in the words that `action` has for what was found.
template <typename T, typename Action>
Result<> allow_deletion(const Result<T>& found, bool yes, Action action) {
  if (!found) {
    return fail(found.error());
  }
  return yes ? Result<>() : ask_before(action(*found));
}

}  // namespace weir::cli
