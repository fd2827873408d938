#pragma once

#include <google/protobuf/text_format.h>

#include <stdexcept>
#include <string>

namespace weir::test {

/// A message from Protobuf's text format.
template <typename Proto>
Proto proto(const std::string& text) {
  Proto parsed;
  if (!google::protobuf::TextFormat::ParseFromString(text, &parsed)) {
    throw std::invalid_argument("not a " + parsed.GetTypeName() + ": " + text);
  }
  return parsed;
}

}  // namespace weir::test
