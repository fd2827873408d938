#include "broker/core/errand.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "proto/wire/text.h"

namespace weir::core {
namespace {

class Count final : public Errand {
 public:
  [[nodiscard]] Scan::Needs needs() const override { return {}; }

  Scan::Verdict visit(Located message) override {
    const HistoryPtr& own = message.entry.history;
    const stored::History& history = own ? *own : stored::History::default_instance();
    const v1::DeadLetter::Cause reason = history.dead_letter().reason();
    const auto story =
        std::tie(history.dead_letter().source(), reason, history.last_error().type());
    if (const auto known = tallies_.find(story); known != tallies_.end()) {
      ++known->second;
    } else if (tallies_.size() < wire::max_page_size) {
      tallies_.emplace(story, 1);
    }
    ++messages_;
    return Scan::Verdict::go_on;
  }

  Reply outcome() override {
    using Tally = v1::CountMessagesResponse::Tally;
    v1::CountMessagesResponse response;
    response.set_messages(messages_);
    for (const auto& [story, messages] : tallies_) {
      Tally& tally = *response.add_tallies();
      tally.set_source(std::get<0>(story));
      tally.set_reason(std::get<1>(story));
      tally.set_error_type(std::get<2>(story));
      tally.set_messages(messages);
    }
    std::stable_sort(response.mutable_tallies()->pointer_begin(),
                     response.mutable_tallies()->pointer_end(),
                     [](const Tally* a, const Tally* b) { return a->messages() > b->messages(); });
    return respond(std::move(response));
  }

 private:
  using Story = std::tuple<std::string, v1::DeadLetter::Cause, std::string>;

  std::uint64_t messages_ = 0;
  std::map<Story, std::uint64_t, std::less<>> tallies_;
};

class Show final : public Errand {
 public:
  explicit Show(const Context& context) : context_(context) {}

  [[nodiscard]] Scan::Needs needs() const override {
    return {.payloads = true, .every_message = true};
  }

  Scan::Verdict visit(Located message) override {
    const auto& [reference, entry] = message;
    static_cast<void>(page_.add(reference.chunk(), entry.slot, entry.history, 0));
    page_.sightings.push_back(sighting_of(reference, entry, context_.now));
    return Scan::Verdict::enough;
  }

  Reply outcome() override { return std::move(page_); }

 private:
  const Context& context_;
  Delivered page_;
};

class Eject final : public Errand {
 public:
  Eject(Catalog& catalog, Queue& queue) : catalog_(catalog), queue_(queue) {}

  [[nodiscard]] Scan::Needs needs() const override {
    return {.holders = true, .every_message = true};
  }

  Scan::Verdict visit(Located message) override {
    result_ = queue_.eject(message);
    catalog_.finish_moves(queue_);
    return Scan::Verdict::enough;
  }

  Reply outcome() override {
    return result_ ? Reply(respond<v1::DeadLetterMessageResponse>()) : Reply(result_.error());
  }

 private:
  Catalog& catalog_;
  Queue& queue_;
  Result<> result_ =
      refuse(v1::MESSAGE_NOT_FOUND,
             "queue {} has no message with that id; it may have been acked or dead-lettered",
             wire::quote(queue_.name()));
};

class Purge final : public Errand {
 public:
  Purge(Queue& queue, v1::Job& job) : queue_(queue), job_(job) {}

  [[nodiscard]] Scan::Needs needs() const override {
    return {.holders = !is_dry_run(job_), .every_message = !is_dry_run(job_)};
  }

  Scan::Verdict visit(Located message) override {
    if (!message.entry.unheld() && !purges_everything(job_)) {
      return skip(job_, held_by_consumer);
    }
    if (!is_dry_run(job_)) {
      queue_.discard(message, Moved::Cause::purged);
    }
    job_.set_done(job_.done() + 1);
    return Scan::Verdict::go_on;
  }

  Reply outcome() override { return respond(job_); }

 private:
  Queue& queue_;
  v1::Job& job_;
};

}  // namespace

std::unique_ptr<Errand> errand_to_count() {
  return std::make_unique<Count>();
}

std::unique_ptr<Errand> errand_to_show(const Context& context) {
  return std::make_unique<Show>(context);
}

std::unique_ptr<Errand> errand_to_eject(Catalog& catalog, Queue& queue) {
  return std::make_unique<Eject>(catalog, queue);
}

std::unique_ptr<Errand> errand_to_purge(Queue& queue, v1::Job& job) {
  return std::make_unique<Purge>(queue, job);
}

}  // namespace weir::core
