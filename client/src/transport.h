#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/src/bytes.h"
#include "weir/result.h"

namespace weir::detail {

/// Hears from a stream, on the network thread, so it must not block.
class StreamListener {
 public:
  virtual ~StreamListener() = default;

  /// The stream has reached a broker, or its last write is done. Allows one write.
  virtual void on_writable() = 0;
  /// Returning false, or throwing `protozero::exception`, ends the stream as garbled.
  virtual bool on_frame(const Incoming& frame) = 0;
  /// The last that is heard.
  virtual void on_end(const Result<>& status) = 0;
};

/// One gRPC call, as frames in both directions. Any thread may call.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void write(Frame frame) = 0;
  /// Closes the sending side. Takes the place of a write.
  virtual void finish_writing() = 0;
  virtual void cancel() = 0;
};

/// One client's connection, and all of the SDK's use of gRPC. Any thread may call.
class Transport {
 public:
  /// `servers` is not empty.
  explicit Transport(const std::vector<std::string>& servers);

  /// The stream ends at once if its server cannot be reached, and the next goes to another.
  [[nodiscard]] std::shared_ptr<Stream> open(const char* method,
                                             std::weak_ptr<StreamListener> listener);

 private:
  struct Channels;
  class Call;

  std::shared_ptr<Channels> channels_;
};

}  // namespace weir::detail
