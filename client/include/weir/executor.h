#pragma once

#include <functional>

namespace weir {

/// Has a task run once, on a thread of your choosing, such as your event loop's:
///
///     [&loop](std::function<void()> task) { asio::post(loop, std::move(task)); }
///
/// It is called from the SDK's threads until its publisher or subscription is closed, and must not
/// throw. A task that it runs after that does nothing.
using Executor = std::function<void(std::function<void()> task)>;

}  // namespace weir
