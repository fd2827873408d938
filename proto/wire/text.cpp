#include "proto/wire/text.h"

#include <absl/strings/escaping.h>
#include <utf8.h>

#include <iterator>

namespace weir::wire {

bool is_utf8(std::string_view text) {
  return utf8::is_valid(text.begin(), text.end());
}

std::string cut_text(std::string_view text, std::size_t max_bytes) {
  constexpr std::size_t longest_character = 4;
  // The library throws on a character cut short by the end of its input, so the input ends in a
  // space that is then taken off.
  const std::string padded = std::string(text.substr(0, max_bytes + longest_character)) + ' ';
  std::string valid;
  utf8::replace_invalid(padded.begin(), padded.end(), std::back_inserter(valid));
  valid.pop_back();
  if (valid.size() > max_bytes) {
    valid.resize(max_bytes);
    valid.erase(utf8::find_invalid(valid.begin(), valid.end()), valid.end());
  }
  return valid;
}

std::string quote(std::string_view text) {
  constexpr std::size_t shown_bytes = 140;
  const std::string escaped = absl::Utf8SafeCHexEscape(cut_text(text, shown_bytes));
  const bool whole = text.size() <= shown_bytes && escaped.size() <= shown_bytes;
  return '"' + cut_text(escaped, shown_bytes) + (whole ? "\"" : "...\"");
}

}  // namespace weir::wire
