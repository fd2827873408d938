#include "client/cli/flags.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>
#include <limits>
#include <memory>
#include <tuple>

#include "client/cli/kinds.h"
#include "client/cli/report.h"
#include "client/cli/values.h"
#include "proto/wire/limits.h"
#include "proto/wire/text.h"

namespace weir::cli {
namespace {

template <typename Target, typename T>
void store(Target& target, T value) {
  target = std::move(value);
}

void store(std::vector<std::string>& target, std::string value) {
  target.push_back(std::move(value));
}

void store(Headers& target, std::pair<std::string, std::string> header) {
  if (!target.emplace(header.first, std::move(header.second)).second) {
    throw CLI::ValidationError(
        "--header", wire::quote(header.first) + " is given twice, and a header has one value");
  }
}

/// Adds a flag with a value, or a positional argument if `name` has no dashes.
template <typename Target, typename T>
CLI::Option* add(CLI::App& app, const std::string& name, Target& target, const Kind<T>& kind,
                 const std::string& help) {
  const auto read = [name, &target, kind](const CLI::results_t& values) {
    for (const std::string& value : values) {
      Result<T> parsed = kind.parse(value);
      if (!parsed) {
        throw CLI::ValidationError(name, parsed.error().message);
      }
      store(target, std::move(*parsed));
    }
    return true;
  };
  return app.add_option(name, CLI::callback_t(read), help)->type_name(kind.name);
}

void add_name(CLI::App& app, const std::string& name, std::string& target,
              const std::string& help) {
  add(app, name, target, text(""), help)->required();
}

void add_client_flags(CLI::App& app, ClientFlags& flags) {
  for (CLI::Option* option : {
           add(app, "--server", flags.servers,
               Kind<std::vector<std::string>>{"HOST:PORT[,...]", parse_servers},
               "The broker. Default: WEIR_SERVER, or 127.0.0.1:7400"),
           add(app, "--namespace", flags.namespace_name, text("NAME"), "Default: default"),
           add(app, "--timeout", flags.timeout, duration(),
               "How long to wait for the broker. Default: 3s to find it, then 30s"),
           app.add_flag("--json", flags.json, "Print a JSON object per line"),
       }) {
    option->group("Client options");
  }
}

/// The level of the command line that verbs are added to: `weir`, `weir queue` and so on.
class Verbs {
 public:
  Verbs(CLI::App& app, Invocation& invocation) : app_(app), invocation_(invocation) {
    app.require_subcommand(0, 1);
    add_client_flags(app, invocation.flags);
  }

  Verbs group(const std::string& name, const std::string& help) {
    return {*app_.add_subcommand(name, help), invocation_};
  }

  /// Returns the verb, and the struct for its flags to fill.
  template <typename T>
  std::pair<CLI::App&, T&> add(const std::string& name, const std::string& help) {
    CLI::App& app = *app_.add_subcommand(name, help);
    const auto verb = std::make_shared<T>();
    app.callback([verb, &invocation = invocation_] { invocation.verb = *verb; });
    if constexpr (!std::is_same_v<T, ServeFlags>) {
      add_client_flags(app, invocation_.flags);
    }
    return {app, *verb};
  }

 private:
  CLI::App& app_;
  Invocation& invocation_;
};

void add_serve(Verbs& verbs) {
  auto [app, serve] = verbs.add<ServeFlags>("serve", "Run a broker");
  add(app, "--data", serve.data, text("DIR"), "Where messages are kept. Default: " + serve.data);
  add(app, "--listen", serve.listen, text("HOST:PORT"), "Default: " + serve.listen);
  app.add_flag("--insecure", serve.insecure, "Allow an address other than loopback");
  add(app, "--max-transient-bytes", serve.max_transient_bytes, size(),
      "Memory for all transient queues. Default: 1GiB");
}

void add_breaker(CLI::App& app, BreakerSettings& breaker) {
  for (CLI::Option* option : {
           add(app, "--breaker-threshold", breaker.threshold, or_zero(count(10'000)),
               "Failures in a row that open it; 0 for no breaker. Default: 5"),
           add(app, "--breaker-window", breaker.window, duration(),
               "Count the failures within this time, in a row or not"),
           add(app, "--breaker-error-types", breaker.error_types, word("TYPE[,...]"),
               "The nacks that count, such as exit-75,timeout. Default: any")
               ->delimiter(',')
               ->take_all(),
           add(app, "--breaker-trip-timeout", breaker.trip_timeout, duration(),
               "How long it stays open before a probe. Default: 30s"),
           add(app, "--breaker-probes", breaker.probes, count(1000),
               "Probes that must succeed to close it. Default: 1"),
           add(app, "--breaker-probe-timeout", breaker.probe_timeout, duration(),
               "How long a probe may take. Default: the handler timeout"),
           add(app, "--breaker-circuit", breaker.circuit, word("NAME"),
               "Share one breaker with all that give this name"),
       }) {
    option->group("Circuit breaker (any of these turns it on)");
  }
}

void add_queue_settings(CLI::App& app, QueueSettings& settings) {
  app.add_flag_function(
      "--transient", [&settings](std::int64_t on) { settings.transient = on > 0; },
      "Keep messages in memory only");
  add(app, "--lease", settings.lease, duration(),
      "How long a consumer has a message. Default: 30s");
  add(app, "--max-attempts", settings.max_attempts,
      or_unlimited(count(std::numeric_limits<std::uint32_t>::max())),
      "Failures before a message is dead-lettered. Default: 20");
  add(app, "--backoff", settings.backoff, duration(),
      "The wait after the first failure, which then doubles. Default: 1s");
  add(app, "--max-backoff", settings.max_backoff, duration(), "The longest wait. Default: 5m");
  add(app, "--dead-letter", settings.dead_letter, text("QUEUE"),
      "Where dead letters go. Default: NAME.dead");
  add(app, "--max-message-bytes", settings.max_message_bytes, size(),
      "The largest message, up to 64MiB. Default: 1MiB");
  add(app, "--max-messages", settings.max_messages, or_unlimited(count()),
      "Publishers wait while it holds this many. Default: unlimited");
  add(app, "--max-bytes", settings.max_bytes, or_unlimited(size()),
      "Publishers wait while it holds this much. Default: unlimited");
  add(app, "--reclaim-grace", settings.reclaim_grace, duration(),
      "How long running messages wait for a subscriber to reconnect. Default: 1s");
  add_breaker(app, settings.breaker);
}

template <typename T>
void add_delete(Verbs& verbs, const std::string& help) {
  auto [app, command] = verbs.add<T>("delete", help);
  add_name(app, "NAME", command.name, "What to delete");
  app.add_flag("-y,--yes", command.yes, "Do not ask first");
}

void add_queue(Verbs verbs) {
  auto [create_app, create] = verbs.add<QueueCreate>("create", "Create a queue, unless it exists");
  add_name(create_app, "NAME", create.name, "The queue");
  add_queue_settings(create_app, create.settings);
  verbs.add<QueueList>("list", "List queues with their counts, rates and what stalls them");
  auto [show_app, show] =
      verbs.add<QueueShow>("show", "Show a queue's settings, stats and subscribers");
  add_name(show_app, "NAME", show.name, "The queue");
  add_delete<QueueDelete>(verbs, "Delete a queue with its messages and bindings");
  auto [eject_app, eject] = verbs.add<QueueDeadLetter>("dead-letter", "Dead-letter one message");
  add_name(eject_app, "NAME", eject.name, "The queue");
  add_name(eject_app, "ID", eject.id, "The message, as `queue show` or `peek --json` gives it");
}

void add_circuit(Verbs verbs) {
  verbs.add<CircuitList>("list", "List named circuits");
  auto [show_app, show] = verbs.add<CircuitShow>("show", "Show a circuit's state and history");
  add_name(show_app, "NAME", show.name, "The circuit");
  for (const auto& [name, force, help] :
       {std::tuple("open", Force::open, "Hold a circuit open, so that nothing is delivered"),
        std::tuple("close", Force::closed, "Hold a circuit closed, whatever fails"),
        std::tuple("reset", Force::reset, "Close a circuit, and let failures open it again")}) {
    auto [app, command] = verbs.add<CircuitForce>(name, help);
    command.force = force;
    add_name(app, "NAME", command.name, "The circuit");
  }
}

template <typename Filtered>
void add_filter(CLI::App& app, Filtered& target) {
  add(app, "--routing-key", target.routing_key, text("PATTERN"),
      "Which of the topic's messages: * is one word, # any number. Default: #");
  add(app, "--where", target.where, text("CONDITION"),
      "A condition on a header, like 'amount>=100'. May be repeated")
      ->take_all();
}

template <typename T>
void add_binding(Verbs& verbs, const std::string& name, const std::string& help) {
  auto [app, command] = verbs.add<T>(name, help);
  add_name(app, "TOPIC", command.topic, "The topic");
  add_name(app, "QUEUE", command.binding.queue, "The queue that gets the copies");
  add_filter(app, command.binding);
}

void add_topic(Verbs verbs) {
  auto [create_app, create] = verbs.add<TopicCreate>("create", "Create a topic, unless it exists");
  add_name(create_app, "NAME", create.name, "The topic");
  CLI::Option* unrouted =
      add(create_app, "--unrouted", create.settings.unrouted,
          one_of<Unrouted>({{"refuse", Unrouted::refuse}, {"drop", Unrouted::drop}}),
          "What to do with a message that no binding matches. Default: refuse");
  add(create_app, "--unrouted-queue", create.settings.unrouted_queue, text("QUEUE"),
      "Put such a message in this queue")
      ->excludes(unrouted);
  verbs.add<TopicList>("list", "List topics");
  auto [show_app, show] = verbs.add<TopicShow>("show", "Show a topic's settings and bindings");
  add_name(show_app, "NAME", show.name, "The topic");
  add_delete<TopicDelete>(verbs, "Delete a topic with its bindings");
  add_binding<TopicBind>(verbs, "bind", "Copy a topic's matching messages to a queue");
  add_binding<TopicUnbind>(verbs, "unbind", "Remove the binding with that pattern and conditions");
}

void add_pub(Verbs& verbs) {
  auto [app, pub] = verbs.add<Pub>("pub", "Publish to a queue or topic");
  add_name(app, "NAME", pub.destination, "The queue or topic");
  CLI::Option* body = add(app, "BODY", pub.body, text(""), "Default: standard input");
  app.add_flag("--lines", pub.lines, "Publish each line of standard input")->excludes(body);
  Message& envelope = pub.envelope;
  add(app, "-H,--header", envelope.headers,
      Kind<std::pair<std::string, std::string>>{"NAME=VALUE", parse_header}, "May be repeated")
      ->take_all();
  add(app, "--routing-key", envelope.routing_key, text("KEY"), "What a topic's bindings match");
  add(app, "--content-type", envelope.content_type, text("TYPE"), "The body's media type");
  add(app, "--reply-to", envelope.reply_to, text("NAME"), "Where the answer should go");
  add(app, "--correlation-id", envelope.correlation_id, text("ID"), "Ties an answer to a request");
}

void add_sub(Verbs& verbs) {
  auto [app, sub] = verbs.add<Sub>("sub", "Consume a queue, or listen to a topic");
  add_name(app, "NAME", sub.source, "The queue or topic");
  CLI::Option* counted = add(app, "--count", sub.count, count(), "Take exactly this many");
  app.add_flag("--drain", sub.drain,
               "End when nothing is ready. Leaves retries that are not due soon")
      ->excludes(counted);
  add(app, "--idle", sub.idle, duration(), "End after this long with nothing to do");
  CLI::Option* exec = add(app, "--exec", sub.exec, shell_command(),
                          "Run this for each message, with the body on its standard input");
  add(app, "--concurrency", sub.options.concurrency, count(1024),
      "How many commands run at once. Default: 1")
      ->needs(exec);
  add(app, "--prefetch", sub.options.prefetch, count(wire::max_prefetch),
      "How many messages to hold. Default: follows the pace");
  add(app, "--lease", sub.options.lease, duration(),
      "How soon others get the messages if this freezes. Default: the queue's");
  add(app, "--handler-timeout", sub.options.handler_timeout, duration(),
      "Nack the message and end the command after this long. Default: 30m")
      ->needs(exec);
  add(app, "--name", sub.options.name, text("NAME"), "What stats call it. Default: HOST:PID");
  add_filter(app, sub.options);
  add_breaker(app, sub.options.breaker);
}

void add_peek(Verbs& verbs) {
  auto [app, peek] = verbs.add<Peek>("peek", "Print a queue's messages without taking them");
  add_name(app, "QUEUE", peek.queue, "The queue");
  add(app, "--count", peek.count, count(), "At most this many. Default: all");
  add(app, "--state", peek.state,
      one_of<State>(
          {{"ready", State::ready}, {"leased", State::leased}, {"retrying", State::retrying}}),
      "Default: ready");
}

/// The verbs that were given, such as "weir queue create".
std::string path_of(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return app.get_name() + (chosen.empty() ? "" : " " + path_of(*chosen.front()));
}

/// Whether `--server` was given at any level.
bool names_server(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return app.count("--server") > 0 || (!chosen.empty() && names_server(*chosen.front()));
}

}  // namespace

Result<Invocation> parse_flags(int argc, char** argv) {
  // CLI11 would swallow it as the end of a subcommand, and `pub` would send its input instead.
  for (int index = 1; index < argc && std::string_view(argv[index]) != "--"; ++index) {
    if (std::string_view(argv[index]) == "++") {
      return misuse("write -- ++ for a body of ++, or --FLAG=++ for a flag's value");
    }
  }

  Invocation invocation;
  CLI::App app("Weir, a message broker.", "weir");
  app.set_version_flag("--version", "weir " WEIR_VERSION, "Print the version and exit");
  Verbs verbs(app, invocation);
  add_serve(verbs);
  add_queue(verbs.group("queue", "Create, list, show or delete queues"));
  add_topic(verbs.group("topic", "Create, list, show, delete, bind or unbind topics"));
  add_circuit(verbs.group("circuit", "List, show, open, close or reset shared circuit breakers"));
  add_pub(verbs);
  add_sub(verbs);
  add_peek(verbs);
  verbs.add<Health>("health", "Exit 0 if the broker serves");

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return Invocation{.verb = Answer{fmt::format("{}\n", version.what())}};
  } catch (const CLI::CallForHelp&) {
    return Invocation{.verb = Answer{app.help()}};
  } catch (const CLI::ExtrasError&) {
    return misuse(fmt::format("{} is not expected here.\n{}",
                              wire::quote(app.remaining(true).front()), app.help()));
  } catch (const CLI::ParseError& error) {
    return misuse(fmt::format("{}\nSee `{} --help`.", error.what(), path_of(app)));
  }
  if (std::holds_alternative<Answer>(invocation.verb)) {
    return misuse("a subcommand is needed\n" + app.help());
  }

  const char* server = std::getenv("WEIR_SERVER");
  if (std::holds_alternative<Command>(invocation.verb) && !names_server(app) && server != nullptr &&
      *server != '\0') {
    Result<std::vector<std::string>> servers = parse_servers(server);
    if (!servers) {
      return misuse("WEIR_SERVER: " + servers.error().message);
    }
    invocation.flags.servers = std::move(*servers);
  }
  return invocation;
}

}  // namespace weir::cli
