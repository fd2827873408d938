#include "client/cli/flags.h"

#include <cstdlib>
#include <limits>
#include <memory>
#include <tuple>

#include "client/cli/flag_sets.h"
#include "client/cli/report.h"
#include "client/cli/syntax.h"
#include "client/cli/values.h"
#include "proto/wire/limits.h"

namespace weir::cli {
namespace {

/// A level of the command line that verbs are added to: `weir`, `weir queue` and so on.
class Verbs {
 public:
  Verbs(Syntax level, Invocation& invocation) : level_(std::move(level)), invocation_(invocation) {
    add_flags(level_, invocation.flags);
  }

  [[nodiscard]] Verbs group(const std::string& name, const std::string& help) const {
    return {level_.add_verb(name, help), invocation_};
  }

  /// Returns the verb, and the struct for its flags to fill.
  template <typename T>
  std::pair<Syntax, T&> add(const std::string& name, const std::string& help) const {
    const auto command = std::make_shared<T>();
    Syntax verb = level_.add_verb(
        name, help, [command, &invocation = invocation_] { invocation.verb = *command; });
    if constexpr (!std::is_same_v<T, ServeFlags> && !std::is_same_v<T, CheckFlags>) {
      add_flags(verb, invocation_.flags, !std::is_same_v<T, Request>);
    }
    return {std::move(verb), *command};
  }

  /// The same for a verb that is followed by a NAME, which `what` explains.
  template <typename T>
  std::pair<Syntax, T&> add(const std::string& name, const std::string& help,
                            const std::string& what) const {
    auto added = add<T>(name, help);
    added.first.add_name("NAME", added.second.name, what);
    return added;
  }

 private:
  Syntax level_;
  Invocation& invocation_;
};

void add_serve(const Verbs& verbs) {
  auto [verb, serve] = verbs.add<ServeFlags>("serve", "Run a broker");
  verb.add("--data", serve.data, text("DIR"), "Where messages are kept. Default: " + serve.data);
  verb.add("--listen", serve.listen, text("HOST:PORT"), "Default: " + serve.listen);
  verb.add_switch("--insecure", serve.insecure, "Allow an address other than loopback");
  verb.add("--max-transient-bytes", serve.max_transient_bytes, size(),
           "Memory for all transient queues. Default: 1GiB");
}

void add_check(const Verbs& verbs) {
  auto [verb, check] =
      verbs.add<CheckFlags>("check", "Look for damage in a data folder that is not in use");
  verb.add("DIR", check.folder, filled(""), "The data folder, which is never changed").required();
  const Flag salvage =
      verb.add_switch("--salvage", check.salvage, "Copy all that can be read into a new folder");
  verb.add("--to", check.to, filled("DIR"), "The new folder. Default: DIR.salvaged").needs(salvage);
}

void add_backup(const Verbs& verbs) {
  auto [verb, backup] =
      verbs.add<BackupFlags>("backup", "Copy all that a running broker stores into a data folder");
  verb.add("DIR", backup.folder, filled(""), "A new or empty folder on this machine").required();
}

template <typename T>
void add_delete(const Verbs& verbs, const std::string& help) {
  auto [verb, command] = verbs.add<T>("delete", help, "What to delete");
  verb.add_switch("-y,--yes", command.yes, "Do not ask first");
}

template <typename T>
void add_with_settings(const Verbs& verbs, const std::string& name, const std::string& help,
                       const std::string& what) {
  auto [verb, command] = verbs.add<T>(name, help, what);
  add_flags(verb, command.settings);
}

void add_resume_group(const Verbs& verbs) {
  auto [verb, resume] = verbs.add<QueueResumeGroup>(
      "resume-group", "Let a held group go on without its dead letter", "The queue");
  const Flag group = verb.add("GROUP", resume.message_group, filled(""), "The message group");
  verb.add_switch("--all", resume.all, "Every held group of the queue").excludes(group);
}

void add_purge(const Verbs& verbs) {
  auto [verb, purge] = verbs.add<QueuePurge>(
      "purge", "Drop a queue's messages, or those that pass a filter", "The queue");
  verb.add_switch("--dry-run", purge.options.dry_run, "Only count");
  verb.add_switch("-y,--yes", purge.yes, "Do not ask first");
  add_flags(verb, purge.options.filter);
}

void add_queue(const Verbs& verbs) {
  const std::string queue = "The queue";
  add_with_settings<QueueCreate>(verbs, "create", "Create a queue, unless it exists", queue);
  add_with_settings<QueueUpdate>(verbs, "update",
                                 "Change the settings that are given, and keep the rest", queue);
  verbs.add<QueueList>("list", "List queues with their counts, rates and what stalls them");
  verbs.add<QueueShow>("show", "Show a queue's settings, stats and subscribers", queue);
  auto [count_verb, counting] =
      verbs.add<QueueCount>("count", "Count a queue's messages by why they failed", queue);
  add_flags(count_verb, counting.filter);
  verbs.add<QueuePause>("pause", "Stop a queue's deliveries", queue);
  verbs.add<QueueResume>("resume", "End a pause", queue);
  add_resume_group(verbs);
  auto [eject_verb, eject] =
      verbs.add<QueueDeadLetter>("dead-letter", "Dead-letter one message", queue);
  eject_verb.add_name("ID", eject.id, "The message, as `queue show` or `peek --json` gives it");
  add_purge(verbs);
  add_delete<QueueDelete>(verbs, "Delete a queue with its messages and bindings");
}

void add_circuit(const Verbs& verbs) {
  verbs.add<CircuitList>("list", "List named circuits");
  verbs.add<CircuitShow>("show", "Show a circuit's state and history", "The circuit");
  for (const auto& [name, force, help] :
       {std::tuple("open", Force::open, "Hold a circuit open, so that nothing is delivered"),
        std::tuple("close", Force::closed, "Hold a circuit closed, whatever fails"),
        std::tuple("reset", Force::reset, "Close a circuit, and let failures open it again")}) {
    verbs.add<CircuitForce>(name, help, "The circuit").second.force = force;
  }
}

template <typename T>
void add_binding(const Verbs& verbs, const std::string& name, const std::string& help) {
  auto [verb, command] = verbs.add<T>(name, help);
  verb.add_name("TOPIC", command.topic, "The topic");
  verb.add_name("QUEUE", command.binding.queue, "The queue that gets the copies");
  add_routing_flags(verb, command.binding);
}

void add_topic(const Verbs& verbs) {
  add_with_settings<TopicCreate>(verbs, "create", "Create a topic, unless it exists", "The topic");
  verbs.add<TopicList>("list", "List topics");
  verbs.add<TopicShow>("show", "Show a topic's settings and bindings", "The topic");
  add_delete<TopicDelete>(verbs, "Delete a topic with its bindings");
  add_binding<TopicBind>(verbs, "bind", "Copy a topic's matching messages to a queue");
  add_binding<TopicUnbind>(verbs, "unbind", "Remove the binding with that pattern and conditions");
}

void add_job(const Verbs& verbs) {
  verbs.add<JobList>("list", "List running jobs, and the latest that have ended");
  auto [show_verb, show] = verbs.add<JobShow>("show", "Show how far a job is");
  show_verb.add_name("ID", show.id, "The job");
  show_verb.add_switch("--wait", show.wait, "Follow it to its end");
  auto [cancel_verb, cancel] = verbs.add<JobCancel>("cancel", "Stop a job where it is");
  cancel_verb.add_name("ID", cancel.id, "The job");
}

void add_namespace(const Verbs& verbs) {
  verbs.add<NamespaceCreate>("create", "Create a namespace, unless it exists", "The namespace");
  verbs.add<NamespaceList>("list", "List namespaces");
  add_delete<NamespaceDelete>(verbs, "Delete a namespace with all that it holds");
}

void add_schedule_definition(const Verbs& verbs, bool update) {
  auto [verb, define] =
      verbs.add<ScheduleDefine>(update ? "update" : "create",
                                update ? "Change the settings that are given, and keep the rest"
                                       : "Create a schedule, unless it exists",
                                "The schedule");
  define.update = update;
  verb.add("BODY", define.body, text(""),
           update ? "A new message, which has only the flags given with it"
                  : "What each tick publishes. Default: empty");
  add_flags(verb, define.settings);
  add_flags(verb.section("Message", &define.envelope_given), define.envelope, Sent::by_schedule);
}

void add_schedule(const Verbs& verbs) {
  const std::string schedule = "The schedule";
  add_schedule_definition(verbs, false);
  add_schedule_definition(verbs, true);
  verbs.add<ScheduleList>("list", "List schedules with their next ticks");
  verbs.add<ScheduleShow>("show", "Show a schedule's settings, message and ticks", schedule);
  for (const auto& [name, paused, help] :
       {std::tuple("pause", true, "Stop a schedule's ticks, which are not made up for"),
        std::tuple("resume", false, "End a pause")}) {
    ScheduleDefine& define = verbs.add<ScheduleDefine>(name, help, schedule).second;
    define.update = true;
    define.settings.paused = paused;
  }
  add_delete<ScheduleDelete>(verbs, "Delete a schedule. What it has published stays");
}

/// For a verb that is followed by a BUCKET, and a KEY or else has a `--prefix`.
template <typename T>
std::pair<Syntax, T&> add_for_entries(const Verbs& verbs, const std::string& name,
                                      const std::string& help) {
  auto added = verbs.add<T>(name, help);
  auto& [verb, command] = added;
  verb.add_name("BUCKET", command.bucket, "The bucket");
  if constexpr (requires(T fields) { fields.key; }) {
    verb.add("KEY", command.key, filled(""), "Up to 1,024 bytes of text").required();
  } else {
    verb.add("--prefix", command.prefix, text("TEXT"), "Only keys that start with this");
  }
  return added;
}

void add_bucket(const Verbs& verbs) {
  const std::string if_revision = "Change nothing, and exit 1, unless the key has this revision";
  add_with_settings<BucketCreate>(verbs, "create", "Create a bucket, unless it exists",
                                  "The bucket");
  verbs.add<BucketList>("list", "List buckets with their sizes");
  verbs.add<BucketShow>("show", "Show a bucket's settings and size", "The bucket");
  add_delete<BucketDelete>(verbs, "Delete a bucket with its entries");

  auto [put_verb, put] =
      add_for_entries<BucketPut>(verbs, "put", "Store a value, and print its revision");
  put_verb.add("VALUE", put.value, text(""), "Up to 1MiB. Default: standard input");
  put_verb.add("--ttl", put.options.ttl, or_unlimited(duration()),
               "How long it stays. Default: the bucket's");
  const Flag if_absent = put_verb.add_switch("--if-absent", put.if_absent,
                                             "Change nothing, and exit 1, if the key is there");
  put_verb.add("--if-revision", put.options.if_revision, count(), if_revision).excludes(if_absent);

  add_for_entries<BucketGet>(verbs, "get", "Print a key's value, or exit 3 if it has none");
  auto [erase_verb, erase] =
      add_for_entries<BucketErase>(verbs, "erase", "Remove a key, if it is there");
  erase_verb.add("--if-revision", erase.if_revision, count(), if_revision);
  add_for_entries<BucketKeys>(verbs, "keys", "List keys in order");
  auto [watch_verb, watch] =
      add_for_entries<BucketWatch>(verbs, "watch", "Print each change from now on");
  watch_verb.add_switch("--keys-only", watch.keys_only, "Leave out the values");
  watch_verb.add("--count", watch.count, count(), "End after this many");
}

void add_pub(const Verbs& verbs) {
  auto [verb, pub] = verbs.add<Pub>("pub", "Publish to a queue or topic");
  verb.add_name("NAME", pub.destination, "The queue or topic");
  const Flag body = verb.add("BODY", pub.body, text(""), "Default: standard input");
  verb.add_switch("--lines", pub.lines, "Publish each line of standard input").excludes(body);
  add_flags(verb, pub.envelope, Sent::by_pub);
}

/// What `sub` and `reply` share. Returns `--exec`.
Flag add_consumer_flags(const Syntax& verb, Sub& sub, const std::string& exec_help) {
  const Flag exactly = verb.add("--count", sub.count, count(), "Take exactly this many messages");
  verb.add_switch("--drain", sub.drain,
                  "End when nothing is ready. Leaves retries that are not due soon")
      .excludes(exactly);
  verb.add("--idle", sub.idle, duration(), "End after this long with nothing to do");
  const Flag exec = verb.add("--exec", sub.exec, shell_command(), exec_help);
  verb.add("--concurrency", sub.options.concurrency,
           Kind<Concurrency>{"N|MIN..MAX", parse_concurrency},
           "How many commands run at once. A range follows the backlog. Default: 1")
      .needs(exec);
  verb.add("--prefetch", sub.options.prefetch, count(wire::max_prefetch),
           "How many messages, or batches, to hold. Default: follows the pace");
  verb.add("--lease", sub.options.lease, duration(),
           "How soon others get the messages if this freezes. Default: the queue's");
  verb.add("--handler-timeout", sub.options.handler_timeout, duration(),
           "Nack the message and end the command after this long. Default: 30m")
      .needs(exec);
  verb.add("--name", sub.options.name, text("NAME"), "What stats call it. Default: HOST:PID");
  add_routing_flags(verb, sub.options);
  add_flags(verb, sub.options.breaker);
  return exec;
}

void add_sub(const Verbs& verbs) {
  auto [verb, sub] = verbs.add<Sub>("sub", "Consume a queue, or listen to a topic");
  verb.add_name("NAME", sub.source, "The queue or topic");
  add_consumer_flags(verb, sub,
                     "Run this for each message or batch, with the bodies on its standard input");
  add_flags(verb, sub.options.batch);
}

void add_request(const Verbs& verbs) {
  auto [verb, request] = verbs.add<Request>("request", "Publish a message and print its replies");
  verb.add_name("NAME", request.destination,
                "A queue, or a topic to gather a reply from each queue that it reaches");
  verb.add("BODY", request.body, text(""), "Default: standard input");
  verb.add("--timeout", request.options.timeout, duration(),
           "How long to wait for replies, up to 1h. Default: 30s");
  verb.add("--max-replies", request.options.max_replies,
           count(std::numeric_limits<std::uint32_t>::max()),
           "End as soon as so many are in. Default: one for each queue");
  add_flags(verb, request.envelope, Sent::as_request);
}

void add_reply(const Verbs& verbs) {
  auto [verb, reply] = verbs.add<Sub>("reply", "Answer each request with what a command prints");
  reply.replies = true;
  verb.add_name("QUEUE", reply.source, "The queue, or a topic to listen to");
  add_consumer_flags(verb, reply, "Run this for each request, with the body on its standard input")
      .required();
}

void add_peek(const Verbs& verbs) {
  auto [verb, peek] = verbs.add<Peek>("peek", "Print a queue's messages without taking them");
  verb.add_name("QUEUE", peek.queue, "The queue. With no filter, those that are ready");
  verb.add("--count", peek.count, count(), "At most this many. Default: all");
  add_flags(verb, peek.filter);
}

void add_redrive(const Verbs& verbs) {
  auto [verb, redrive] =
      verbs.add<Redrive>("redrive", "Move dead letters back to the queues that they came from");
  verb.add_name("QUEUE", redrive.queue, "The queue that holds the dead letters");
  verb.add("--rate", redrive.options.rate, or_unlimited(rate()),
           "How fast they move, like 100/s. Default: unlimited");
  verb.add_switch("--dry-run", redrive.options.dry_run, "Only count");
  add_flags(verb, redrive.options.filter);
}

}  // namespace

Result<Invocation> parse_flags(int argc, char** argv) {
  Invocation invocation;
  const Syntax syntax("weir", "Weir, a message broker.", "weir " WEIR_VERSION);
  const Verbs verbs(syntax, invocation);
  add_serve(verbs);
  add_queue(verbs.group("queue", "Create, change, look into, pause, purge or delete queues"));
  add_topic(verbs.group("topic", "Create, list, show, delete, bind or unbind topics"));
  add_circuit(verbs.group("circuit", "List, show, open, close or reset shared circuit breakers"));
  add_job(verbs.group("job", "List, show or cancel purges and redrives"));
  add_namespace(verbs.group("namespace", "Create, list or delete namespaces"));
  add_schedule(verbs.group("schedule", "Create, change, show, pause or delete timed publishes"));
  add_bucket(
      verbs.group("bucket", "Keep keys and values: create buckets, put, get, erase or watch"));
  add_pub(verbs);
  add_sub(verbs);
  add_request(verbs);
  add_reply(verbs);
  add_peek(verbs);
  add_redrive(verbs);
  verbs.add<Health>("health", "Exit 0 if the broker serves");
  add_backup(verbs);
  add_check(verbs);

  const Result<std::string> answer = syntax.parse(argc, argv);
  if (!answer) {
    return fail(answer.error());
  }
  if (!answer->empty()) {
    return Invocation{.verb = Answer{*answer}};
  }
  if (std::holds_alternative<Answer>(invocation.verb)) {
    return misuse("a subcommand is needed\n" + syntax.help());
  }

  if (const char* name = std::getenv("WEIR_NAMESPACE");
      name != nullptr && *name != '\0' && !syntax.has("--namespace")) {
    invocation.flags.namespace_name = name;
  }
  const char* server = std::getenv("WEIR_SERVER");
  const bool is_client = std::holds_alternative<Command>(invocation.verb) ||
                         std::holds_alternative<BackupFlags>(invocation.verb);
  if (is_client && !syntax.has("--server") && server != nullptr && *server != '\0') {
    Result<std::vector<std::string>> servers = parse_servers(server);
    if (!servers) {
      return misuse("WEIR_SERVER: " + servers.error().message);
    }
    invocation.flags.servers = std::move(*servers);
  }
  return invocation;
}

}  // namespace weir::cli
