#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/src/call.h"
#include "client/src/definitions.h"
#include "client/src/jobs.h"
#include "client/src/session.h"
#include "client/src/stats.h"
#include "proto/wire/limits.h"

/// The calls that define and describe things. Each `Info` has a `from_proto`.
namespace weir::detail {

/// `method` is a service of `weir.v1` and one of its methods, as in "Admin/GetQueue".
template <typename Request>
Result<Bytes> ask(Session& session, const std::string& method, Request request,
                  Effect effect = Effect::repeatable) {
  request.set_namespace_(session.namespace_name());
  return call(session, "/weir.v1." + method, request, Clock::now() + session.timeout(), effect);
}

template <typename Request>
Request named(std::string_view name) {
  Request request;
  request.set_name(std::string(name));
  return request;
}

template <typename Info, typename Response>
Result<Info> describe(const Result<Bytes>& answer) {
  const auto response = parse<Response>(answer);
  if (!response) {
    return tl::unexpected(response.error());
  }
  return from_proto(*response);
}

inline Result<> done(const Result<Bytes>& answer) {
  return answer ? Result<>() : tl::unexpected(answer.error());
}

template <typename Info, typename Request, typename Response, typename Items>
Result<std::vector<Info>> list(Session& session, const std::string& method, Items items) {
  std::vector<Info> all;
  Request request;
  request.set_page_size(wire::max_page_size);
  do {
    const auto page = parse<Response>(ask(session, method, request));
    if (!page) {
      return tl::unexpected(page.error());
    }
    for (const auto& item : items(*page)) {
      all.push_back(from_proto(item));
    }
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  return all;
}

}  // namespace weir::detail
