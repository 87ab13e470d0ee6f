#include "tools/server/engine/engine.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <ranges>
#include <set>
#include <utility>

#include "actors/executors/command/command_executor.hpp"
#include "actors/executors/delivery/credentials.hpp"
#include "actors/executors/delivery_executor.hpp"
#include "actors/runtime/actor_host.hpp"
#include "actors/runtime/loop_pool.hpp"
#include "events/journal/kafka/kafka_journal.hpp"
#include "events/journal/sqlite/directory_lock.hpp"
#include "events/journal/sqlite/embedded_journal.hpp"
#include "events/journal/sqlite/journal_file.hpp"
#include "events/journal/sqlite/read_only_journal.hpp"
#include "events/support/secret_file.hpp"
#include "events/support/thread_pool.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/cluster/cluster.hpp"
#include "tools/server/engine/archive_workers.hpp"
#include "tools/server/engine/cleanup_service.hpp"
#include "tools/server/engine/partition_limits.hpp"
#include "tools/server/engine/polling/poll_scheduler.hpp"
#include "tools/server/engine/shard_calls.hpp"
#include "tools/server/engine/sources/source_consumers.hpp"

namespace waybill {
namespace {

constexpr Millis handover_check_ms = 20;
/// No other node is assigned a stopping node's shards if they are all stopping.
constexpr Millis handover_plan_timeout_ms = 1'000;
/// A node that has not yet read the new plan still forwards writes here. It retries those that are rejected,
/// but not those whose connection closes.
constexpr Millis plan_propagation_delay_ms = 300;

std::string get_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

std::shared_ptr<Keyring> load_keyring(EngineSettings settings) {
  if (settings.secret.empty())
    settings.secret = load_or_create_secret(settings.get_generated_file_path("secret"));
  if (settings.previous_secret.empty())
    settings.previous_secret = load_secret(settings.data / "secret.previous");
  return std::make_shared<Keyring>(std::vector{settings.secret, settings.previous_secret});
}

EngineSettings apply_defaults(EngineSettings settings, std::shared_ptr<const Keyring> keyring) {
  if (settings.node.name.empty()) settings.node.name = get_host_name();
  settings.node.incarnation = fast_hash(generate_secret()) | 1;
  settings.node.keyring = std::move(keyring);
  return settings;
}

KafkaNode describe_self(const EngineSettings& settings) {
  return {.name = settings.node.name,
          .url = settings.advertise,
          .incarnation = settings.node.incarnation,
          .secret_fingerprints = settings.node.keyring->fingerprints()};
}

Member make_member(const KafkaNode& node) {
  return {node.name, node.url.substr(node.url.rfind('/') + 1), node.format};
}

std::vector<Member> make_members(const Membership& membership) {
  std::vector<Member> members;
  members.reserve(membership.nodes.size());
  for (const KafkaNode& node : membership.nodes) members.push_back(make_member(node));
  return members;
}

}  // namespace

struct Engine::Impl {
  Impl(EngineSettings engine_settings, const Clock& engine_clock)
      : lock(engine_settings.data, engine_settings.node.is_read_only ? DirectoryLock::Mode::shared
                                                                     : DirectoryLock::Mode::exclusive),
        keyring(load_keyring(engine_settings)),
        settings(apply_defaults(std::move(engine_settings), keyring)),
        clock(engine_clock) {}

  /// Stops the other threads first, since they post to the loops and read the journal.
  ~Impl() {
    sources.stop();
    polls.stop();
    accounts->set_listener({});
    if (archive) archive->stop();
    background_jobs.stop();
    as2_threads.stop();
    journal->stop();
    executors.clear();
    deliveries.reset();
  }

  std::unique_ptr<Journal> open_journal() {
    if (settings.node.is_read_only) return open_read_only_journal(settings.data);
    if (!settings.kafka) return open_embedded_journal(settings.data, settings.shard_count);
    auto opened = open_kafka_journal(
        {.kafka = *settings.kafka,
         .data_directory = settings.data,
         .shard_count = settings.shard_count,
         .self = describe_self(settings),
         .standby_count = settings.standby_count,
         // Nothing is published before `start`, by when `accounts` is set.
         .record_content = {[this](std::string_view domain) { return accounts->publishes_output(domain); },
                            settings.format_change},
         .on_account_change = [this](std::string_view change) { apply_account_change(change); },
         .on_shard_added = [this](ShardId shard) { add_shard(shard); },
         .close_shards = std::bind_front(&ShardPins::close_shards, &pins),
         .on_shard_removed =
             [this](ShardId shard) {
               views.remove_shard(shard, [this, shard] { kafka->delete_shard(shard); });
             },
         .on_handover = [this](ShardId shard,
                               std::function<void()> done) { node.begin_handover(shard, std::move(done)); },
         .on_membership_changed =
             [this](const Membership& membership) {
               loop.post([this, membership] { apply_membership(membership); });
             },
         .on_failure = [this](const std::string& cause) { fail(cause); }});
    kafka = opened.get();
    return opened;
  }

  /// The journal delivers the earlier changes while it opens, before its shard count is known.
  void apply_account_change(std::string_view change) {
    const std::lock_guard lock(accounts_mutex);
    accounts ? accounts->apply_change(change) : void(early_account_changes.emplace_back(change));
  }

  const AccountCache& load_accounts() {
    const std::lock_guard lock(accounts_mutex);
    accounts.emplace(journal->shard_count());
    for (const std::string& change : std::exchange(early_account_changes, {})) accounts->apply_change(change);
    if (!kafka) {
      for (Entity& account : views.read_accounts()) accounts->load(std::move(account));
    }
    check_configured_limits(settings.node.services, *accounts);
    return *accounts;
  }

  void add_shard(ShardId shard) {
    views.add_shard(
        shard, [this, shard] { kafka->set_shard_ready(shard); },
        [this](const std::string& cause) { fail(cause); });
  }

  std::vector<ActorLoop> make_actor_loops() {
    std::vector<ActorLoop> actor_loops;
    for (AsioLoop& asio_loop : loops.loops())
      actor_loops.push_back({asio_loop, actor_hosts.emplace_back(asio_loop).system()});
    return actor_loops;
  }

  std::unique_ptr<cluster::Cluster> open_cluster() {
    if (!kafka) return nullptr;
    return std::make_unique<cluster::Cluster>(loop, clock, settings.node.incarnation, *keyring,
                                              settings.peer_certificates);
  }

  /// Nothing is encrypted under a new secret until every node that could own a shard has it.
  void activate_shared_secret(const Membership& membership) const {
    std::vector<SecretFingerprints> nodes;
    for (const KafkaNode& member : membership.nodes) nodes.push_back(member.secret_fingerprints);
    keyring->set_active_index(keyring->find_shared_secret(nodes));
  }

  void apply_membership(const Membership& membership) {
    activate_shared_secret(membership);
    if (membership.nodes != cluster->get_membership()->nodes) node.set_members(make_members(membership));
    cluster->set_membership(membership);
  }

  FormatMigration plan_migration(ShardId shard) const {
    const auto reader = journal->open_reader();
    if (reader->read_head(shard).number)
      spdlog::info("migrating shard {} to format {}", shard, commit_format);
    return plan_format_migration(*reader, shard);
  }

  /// Planned before any shard is loaded, because the leases of a loaded shard would run out meanwhile.
  std::map<ShardId, FormatMigration> plan_migrations() {
    std::map<ShardId, FormatMigration> plans;
    const auto reader = journal->open_reader();
    for (const ShardId shard : list_shards(journal->get_initial_shards())) {
      if (settings.node.is_read_only || reader->read_enabled_format(shard) >= commit_format) continue;
      plans[shard] = plan_migration(shard);
    }
    return plans;
  }

  FormatMigration get_migration(ShardId shard, CommitNumber head) {
    std::unique_lock lock(migrations_mutex);
    auto planned = migrations.extract(shard);
    lock.unlock();
    return planned && planned.mapped().head == head ? std::move(planned.mapped()) : plan_migration(shard);
  }

  /// Thread-safe.
  void fail(const std::string& cause) {
    loop.post([this, cause] {
      failure = cause;
      loops.stop();
    });
  }

  /// Transfers the shards first, so that the other nodes serve them while this node's attempts finish.
  void drain(const std::function<void()>& done) {
    sources.request_stop();
    polls.request_stop();
    if (!cluster) return node.drain(done);
    kafka->release_shards();
    cluster->drain();
    handover_timer = loop.make_timer([this, done, started_at = clock.steady(), is_delayed = false] mutable {
      const Millis elapsed_ms = clock.steady() - started_at;
      if (is_handing_over(elapsed_ms) || close_shards_and_check_requests(elapsed_ms))
        return handover_timer->schedule_in(handover_check_ms);
      if (cluster->get_membership()->nodes.size() > 1 && !std::exchange(is_delayed, true))
        return handover_timer->schedule_in(plan_propagation_delay_ms);
      cluster->wait_for_pending_calls(done);
    });
    node.drain([this] { handover_timer->schedule_in(0); });
  }

  /// Whether this node still serves a shard that another node is about to take.
  bool is_handing_over(Millis elapsed_ms) const {
    const cluster::MembershipPtr membership = cluster->get_membership();
    if (membership->nodes.size() == 1 || elapsed_ms > settings.node.drain_grace_ms) return false;
    return std::ranges::any_of(std::views::enumerate(membership->keepers), [&](const auto& entry) {
      const auto& [shard, keepers] = entry;
      if (keepers.owner != settings.node.name) return node.owns_shard(shard);
      return (keepers.standbys.empty() && !keepers.catching_up.empty()) ||
             elapsed_ms < handover_plan_timeout_ms;
    });
  }

  /// Sends new requests to the other nodes. Returns whether to wait for one that is still running here: the
  /// node that forwarded it cannot repeat it, because it may have written.
  bool close_shards_and_check_requests(Millis elapsed_ms) {
    if (cluster->get_membership()->nodes.size() == 1 || elapsed_ms > settings.node.drain_grace_ms)
      return false;
    const bool has_requests = pins.close_all_shards();
    if (has_requests && !std::exchange(has_logged_request_wait, true))
      spdlog::info("waiting for the requests in progress");
    return has_requests;
  }

  /// Adds an executor for each command that has none.
  void add_command_executors() {
    for (const ServiceMapPtr services = node.get_services(); const auto& [name, service] : *services) {
      if (service.command.empty() || !command_services.insert(name).second) continue;
      const auto find_settings = [this, name = name] {
        const ServiceMapPtr current = node.get_services();
        const ServiceSettings* found = find_configured_service(*current, name);
        return std::shared_ptr<const ServiceSettings>(current,
                                                      found && !found->command.empty() ? found : nullptr);
      };
      node.run_service(name, service.concurrency,
                       *executors.emplace_back(make_command_executor(name, find_settings)));
    }
  }

  void notify_listeners(const CommitPtr& commit) {
    if (!kafka) accounts->apply_commit(*commit);
    for (const auto& listener : listeners) listener(commit);
  }

  DirectoryLock lock;
  const std::shared_ptr<Keyring> keyring;
  EngineSettings settings;
  const Clock& clock;
  const std::unique_ptr<ArchiveWorkers> archive =
      settings.archive_directory.empty() || settings.node.is_read_only
          ? nullptr
          : std::make_unique<ArchiveWorkers>(settings.archive_directory);
  LoopPool loops{settings.thread_count};
  AsioLoop& loop = loops.main_loop();
  /// Guards the next two members until `accounts` is set.
  std::mutex accounts_mutex;
  std::vector<std::string> early_account_changes;
  std::optional<AccountCache> accounts;
  ShardPins pins{clock};
  /// The same as `journal`, or null.
  ClusterJournal* kafka = nullptr;
  std::unique_ptr<Journal> journal = open_journal();
  std::unique_ptr<cluster::Cluster> cluster = open_cluster();
  Views views{*journal,
              {.directory = settings.get_writable_directory(),
               .on_redactions_folded = std::bind_front(&Journal::apply_redactions, journal.get()),
               .journal_id = settings.kafka ? "" : read_journal_identity(settings.data).id,
               .reader_thread_count = settings.thread_count + 2}};
  const AccountCache& account_cache = load_accounts();
  std::mutex migrations_mutex;
  std::map<ShardId, FormatMigration> migrations = plan_migrations();
  std::deque<ActorHost> actor_hosts;
  JobThreads background_jobs;
  std::unique_ptr<Executor> deliveries =
      make_delivery_executor({keyring, settings.allowed_networks, [this] { return journal->open_reader(); },
                              settings.partner_connections, settings.thread_count});
  std::vector<std::unique_ptr<Executor>> executors;
  std::vector<std::function<void(const CommitPtr&)>> listeners;
  const CommandDomains command_domains = [this](std::string_view service, std::string_view domain) {
    const ServiceMapPtr services = node.get_services();
    const ServiceSettings* configured = find_configured_service(*services, service);
    return !configured || configured->applies_to(domain);
  };
  /// The services that have, or once had, a command. Each has an executor.
  std::set<std::string> command_services;
  delivery::CredentialVault vault{keyring};
  Node node{
      settings.node,
      {.loops = make_actor_loops(),
       .run_in_background =
           [this](std::move_only_function<void()> job) {
             background_jobs.start_job([job = std::move(job)](const std::stop_token&) mutable { job(); });
           },
       .get_placement = std::bind_front(&AccountCache::get_placement, &account_cache),
       .clock = clock,
       .journal = *journal,
       .state_stores = views,
       .deliveries = *deliveries,
       .peers = cluster.get(),
       .on_stored = [this](const CommitPtr& commit) { notify_listeners(commit); },
       .guard_run =
           [this](const std::string& domain, const std::string& by, const schema::SubmissionT& task) {
             check_may_run(by, account_cache.find_user(by).get(), domain, task, command_domains);
             check_schedulable(*account_cache.get_placement(domain), task);
           },
       .check_credentials =
           [this](const Entity& partner) { vault.open(partner.domain, partner.name, *partner.partner); },
       .reencrypt_credentials = [this](const Entity& partner) { return vault.reencrypt(partner); },
       .plan_migration = std::bind_front(&Impl::get_migration, this),
       .describe_source = [this](std::string_view name) { return sources.get_status(name); },
       .start_poll = [this](const Entity& partner) { return polls.start_poll(partner); },
       .find_service = std::bind_front(&AccountCache::find_service, &account_cache),
       .list_subscribed_services = std::bind_front(&AccountCache::list_subscribed_services, &account_cache),
       .pin_shard = [this](ShardId shard) { return kafka ? pins.pin_for_owner(shard) : nullptr; }}};
  SourceConsumers sources{settings.sources, settings.kafka.value_or(KafkaSettings{}).topic_prefix, node,
                          account_cache, clock};
  PollScheduler polls{settings, node, account_cache};
  ShardCalls shard_calls{node, views, pins, cluster.get(), clock};
  std::unique_ptr<Timer> handover_timer;
  ThreadPool as2_threads{"as2", settings.thread_count + 1};
  bool is_stopping = false, has_logged_request_wait = false;
  std::string failure;
};

Engine::Engine(EngineSettings settings, const Clock& clock)
    : impl_(std::make_unique<Impl>(std::move(settings), clock)) {
  impl_->add_command_executors();
  run_service(std::string(cleanup_service), 1, make_cleanup_executor(get_shard_access(), clock));
  add_bulk_operation_handler(get_shard_access());
  impl_->accounts->set_listener([&node = impl_->node](const Entity& account) {
    account.subject == EntityType::service ? node.update_service(account.domain, account.name)
                                           : node.update_placements();
  });
  impl_->node.update_placements();
  // With Kafka, `apply_membership` sets the members.
  if (!impl_->cluster) impl_->node.set_members({make_member(describe_self(impl_->settings))});
}

Engine::~Engine() = default;

void Engine::run_service(const std::string& service, std::uint32_t concurrency,
                         std::unique_ptr<Executor> executor) {
  impl_->node.run_service(service, concurrency, *impl_->executors.emplace_back(std::move(executor)));
}

JobThreads& Engine::background_jobs() { return impl_->background_jobs; }
ThreadPool& Engine::as2_threads() { return impl_->as2_threads; }

void Engine::reload_services(ServiceMap services, std::function<void()> done) {
  check_configured_limits(services, impl_->account_cache);
  impl_->loop.post(
      [this, current = std::make_shared<const ServiceMap>(std::move(services)), done = std::move(done)] {
        impl_->node.set_services(current);
        impl_->add_command_executors();
        done();
      });
}

void Engine::stop_executors() { impl_->executors.clear(); }

void Engine::add_commit_listener(std::function<void(const CommitPtr&)> listener) {
  impl_->listeners.push_back(std::move(listener));
}

void Engine::run(std::function<void()> ready) {
  impl_->node.start(std::move(ready));
  impl_->sources.start();
  impl_->loops.run();
  if (!impl_->failure.empty()) throw std::runtime_error(impl_->failure);
}

void Engine::stop(std::function<void()> drained) {
  impl_->loop.post([this, drained = std::move(drained)] {
    if (std::exchange(impl_->is_stopping, true)) return;
    impl_->drain([this, drained] {
      if (drained) drained();
      impl_->loops.stop();
    });
  });
}

const EngineSettings& Engine::settings() const { return impl_->settings; }
const CommandDomains& Engine::command_domains() const { return impl_->command_domains; }
const Clock& Engine::clock() const { return impl_->clock; }
ShardAccess Engine::get_shard_access() {
  return {impl_->loop,          impl_->node,        impl_->views,         *impl_->journal,
          impl_->account_cache, impl_->shard_calls, impl_->cluster.get(), impl_->archive.get()};
}

std::vector<boost::asio::io_context*> Engine::list_io_contexts() {
  std::vector<boost::asio::io_context*> contexts;
  for (AsioLoop& loop : impl_->loops.loops()) contexts.push_back(&loop.io());
  return contexts;
}

Node& Engine::node() { return impl_->node; }
const SourceConsumers& Engine::sources() const { return impl_->sources; }
Views& Engine::views() { return impl_->views; }

}  // namespace waybill
