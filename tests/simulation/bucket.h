#pragma once

#include <cstddef>
#include <string>

#include "tests/simulation/selection.h"

/// Checks what the broker says of a bucket against the model's bucket.
namespace weir::simulation {

/// All but its value.
void check_entry(const v1::Entry& told, const Entry& entry, const Now& now);
void check_found(const core::Reply& reply, const Entry& entry, const Now& now);
/// Entries that have expired may be counted unless the look is quiet.
void check_bucket(const v1::Bucket& told, const Bucket& bucket, std::size_t watchers, Look look);
/// One page, which was read while the bucket went from `before` to `after`. Keys that were not
/// written meanwhile must be shown exactly.
void check_page(const v1::ListEntriesResponse& page, const v1::ListEntriesRequest& request,
                const Bucket& before, const Bucket& after, Look look);

}  // namespace weir::simulation
