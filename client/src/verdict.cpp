#include "client/src/verdict.h"

#include "client/src/errors.h"
#include "client/src/fields.h"
#include "weir/v1/broker.pb.h"

namespace weir::detail {
namespace {

constexpr int no_field = 0;

std::shared_ptr<const Error> read_error(std::string_view encoded) {
  v1::Error error;
  if (!error.ParseFromArray(encoded.data(), static_cast<int>(encoded.size()))) {
    throw protozero::exception();
  }
  return std::make_shared<const Error>(from_proto(error));
}

template <int results_field, int id_field, int error_field, int duplicate_field>
std::vector<Verdict> read_verdicts(std::string_view response) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(count_fields(response, results_field));
  std::string_view last_encoded;
  std::shared_ptr<const Error> last_error;
  wire::Reader results = wire::read(response);
  while (next_field(results, results_field)) {
    Verdict& verdict = verdicts.emplace_back();
    wire::Reader result = results.get_message();
    while (result.next()) {
      if (result.tag_and_type() == wire::bytes_field(id_field)) {
        verdict.id = wire::take_bytes(result);
      } else if (result.tag_and_type() == wire::bytes_field(error_field)) {
        const std::string_view encoded = wire::take_bytes(result);
        if (!last_error || encoded != last_encoded) {
          last_encoded = encoded;
          last_error = read_error(encoded);
        }
        verdict.error = last_error;
      } else if (result.tag_and_type() == wire::number_field(duplicate_field)) {
        verdict.duplicate = result.get_bool();
      } else {
        result.skip();
      }
    }
  }
  return verdicts;
}

}  // namespace

std::vector<Verdict> read_publish_verdicts(std::string_view response) {
  return read_verdicts<v1::PublishBatchResponse::kResultsFieldNumber,
                       v1::PublishResult::kIdFieldNumber, v1::PublishResult::kErrorFieldNumber,
                       v1::PublishResult::kDuplicateFieldNumber>(response);
}

std::vector<Verdict> read_settle_verdicts(std::string_view response) {
  return read_verdicts<v1::SettleBatchResponse::kResultsFieldNumber, no_field,
                       v1::SettleResult::kErrorFieldNumber, no_field>(response);
}

}  // namespace weir::detail
