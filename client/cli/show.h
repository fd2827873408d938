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

}  // namespace weir::cli
