#include "tests/support/server.hpp"

#include <csignal>
#include <iostream>

#include <boost/test/results_collector.hpp>
#include <boost/test/unit_test.hpp>

#include "projections/runtime/views_path.hpp"

namespace waybill::test {
namespace {

bool has_current_case_failed() {
  const auto id = boost::unit_test::framework::current_test_case_id();
  return id != boost::unit_test::INV_TEST_UNIT_ID &&
         boost::unit_test::results_collector_t::instance().results(id).p_assertions_failed > 0U;
}

}  // namespace

Server::Server(ServerOptions initial_options)
    : Api("", "test-administrator-token-0123456789abcdef"),
      options(std::move(initial_options)),
      owns_topics_(options.kafka && options.topic_prefix.empty()) {
  url = "http://" + address();
  if (owns_topics_) options.topic_prefix = make_topic_prefix();
  if (options.start) start();
}

Server::~Server() {
  print_log_if_failed();
  process_.reset();
  if (owns_topics_) delete_topics(options.topic_prefix);
}

std::filesystem::path Server::get_default_views_path() const {
  return get_views_path(data_directory(), hash_domain_to_shard(default_domain, shard_count_default));
}

void Server::remove_views() const {
  for (const auto& file : std::filesystem::directory_iterator(data_directory())) {
    if (file.path().filename().string().starts_with("views.")) std::filesystem::remove(file);
  }
}

Strings Server::get_journal_arguments() const {
  if (!options.kafka) return {"--data", data_directory()};
  return {"--data", data_directory(), "--kafka", options.brokers, "--topic-prefix", options.topic_prefix};
}

Process& Server::launch() {
  ProcessOptions launch{options.wrapper, options.environment, directory.path()};
  const auto add = [&](const Strings& arguments) {
    launch.command.insert(launch.command.end(), arguments.begin(), arguments.end());
  };
  add({get_waybill_path(), "serve", "--listen", address(), "--node", options.node});
  add(get_journal_arguments());
  add({"--config", directory.write("waybill.toml", options.config_prefix + options.config)});
  if (options.allow_loopback) add({"--allow-network", "127.0.0.0/8"});
  add(options.arguments);
  launch.environment.emplace("WAYBILL_TOKEN", token);
  launch.environment.emplace("WAYBILL_SECRET", "test-secret-0123456789abcdef0123456789");

  previous_log_ = read_log();
  process_.reset();
  process_ = std::make_unique<Process>(launch);
  return *process_;
}

void Server::wait_until_ready() {
  const bool is_ready_or_exited =
      wait_until([&] { return !process_->is_running() || get("/readyz").status == 200; });
  if (!is_ready_or_exited || !process_->is_running())
    throw std::runtime_error("the server did not become ready:\n" + read_log());
}

void Server::start() {
  launch();
  wait_until_ready();
}

void Server::kill() {
  process_->signal(SIGKILL);
  process_->wait();
}

int Server::stop() {
  process_->signal(SIGTERM);
  return process_->wait().exit_code;
}

void Server::restart() {
  kill();
  start();
}

void Server::freeze() { process_->signal(SIGSTOP); }
void Server::thaw() { process_->signal(SIGCONT); }

std::string Server::read_log() const {
  return previous_log_ + (process_ ? process_->read_stdout() + process_->read_stderr() : "");
}

void Server::print_log_if_failed() const {
  if (std::uncaught_exceptions() <= exceptions_at_start_ && !has_current_case_failed()) return;
  constexpr std::size_t shown_bytes_max = 16'000;
  const std::string text = read_log();
  std::cout << "--- log of " << options.node << " at " << address() << " ---\n"
            << text.substr(text.size() - std::min(text.size(), shown_bytes_max)) << std::endl;
}

std::string Server::address() const { return options.host + ":" + std::to_string(port()); }

}  // namespace waybill::test
