#include "actors/executors/command/command_executor.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include <absl/strings/str_split.h>

#include "actors/executors/attempt_report.hpp"
#include "actors/executors/command/command_attempt.hpp"

namespace waybill {
namespace {

std::vector<std::string> make_command_environment(const std::string& service,
                                                  const ServiceSettings& settings) {
  static constexpr std::string_view excluded_prefixes[] = {
      "WAYBILL_TOKEN",   "WAYBILL_SECRET", "WAYBILL_SERVICE=", "WAYBILL_TASK=", "WAYBILL_ATTEMPT=",
      "WAYBILL_DOMAIN=", "TRACEPARENT=",   "TRACESTATE=",      "WAYBILL_OIDC_"};
  std::vector<std::string> variables = {"WAYBILL_SERVICE=" + service};
  if (settings.environment) {
    variables.append_range(*settings.environment);
    return variables;
  }
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view variable = *entry;
    const auto matches_prefix = [&](std::string_view prefix) { return variable.starts_with(prefix); };
    if (std::ranges::none_of(excluded_prefixes, matches_prefix)) variables.emplace_back(variable);
  }
  return variables;
}

/// Each attempt has a thread, which costs far less than its process.
class CommandExecutor final : public Executor {
 public:
  CommandExecutor(std::string service, CommandLookup find_settings)
      : service_(std::move(service)), find_settings_(std::move(find_settings)) {}

  ~CommandExecutor() override {
    is_closing_ = true;
    std::unique_lock lock(mutex_);
    for (auto& [key, attempt] : running_) attempt->stop(StopReason::abandon);
    all_threads_exited_.wait(lock, [&] { return thread_count_ == 0; });
  }

  void set_report_sink(ReportSink sink) override {
    sink_ = [this, sink = std::move(sink)](std::vector<schema::ReportT> reports) {
      if (!is_closing_) sink(std::move(reports));
    };
  }

  void start(std::vector<Assignment> assignments) override {
    const std::shared_ptr<const ServiceSettings> settings = find_settings_();
    for (Assignment& assignment : assignments) {
      const AttemptKey key = get_attempt_key(assignment.attempt);
      if (!settings) {
        sink_({make_attempt_report(key, schema::ReportStatus::returned,
                                   "the service has no command any more")});
        continue;
      }
      try {
        launch(key, settings, std::make_unique<CommandAttempt>(std::move(assignment.attempt)));
      } catch (const std::system_error& error) {
        sink_({make_attempt_report(key, schema::ReportStatus::fail,
                                   "cannot launch " + settings->command.front() + ": " + error.what())});
      }
    }
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override {
    const std::lock_guard lock(mutex_);
    if (const auto found = running_.find({task, token}); found != running_.end()) found->second->stop(reason);
  }

 private:
  void launch(AttemptKey key, const std::shared_ptr<const ServiceSettings>& settings,
              std::unique_ptr<CommandAttempt> owned) {
    CommandAttempt* attempt_pointer = owned.get();
    const std::lock_guard starting(mutex_);
    std::thread([this, key, settings, attempt = std::move(owned)]() mutable {
      attempt->run(*settings, make_command_environment(service_, *settings), sink_);
      std::unique_lock lock(mutex_);
      running_.erase(key);
      lock.unlock();
      attempt.reset();
      lock.lock();
      if (--thread_count_ == 0) all_threads_exited_.notify_all();
    }).detach();
    running_.emplace(key, attempt_pointer);
    ++thread_count_;
  }

  const std::string service_;
  const CommandLookup find_settings_;
  ReportSink sink_;
  std::atomic<bool> is_closing_ = false;
  std::mutex mutex_;
  std::condition_variable all_threads_exited_;
  std::map<AttemptKey, CommandAttempt*> running_;
  std::size_t thread_count_ = 0;
};

}  // namespace

std::unique_ptr<Executor> make_command_executor(const std::string& service, const ServiceSettings& settings) {
  return make_command_executor(service,
                               [fixed = std::make_shared<const ServiceSettings>(settings)] { return fixed; });
}

std::unique_ptr<Executor> make_command_executor(const std::string& service, CommandLookup find_settings) {
  return std::make_unique<CommandExecutor>(service, std::move(find_settings));
}

bool is_launchable(const std::string& program) {
  const char* path = std::getenv("PATH");
  const std::vector<std::string> directories = absl::StrSplit(program.contains('/') ? ""
                                                              : path                ? path
                                                                                    : "/bin:/usr/bin",
                                                              ':');
  return std::ranges::any_of(directories, [&](const std::filesystem::path& directory) {
    return access((directory / program).c_str(), X_OK) == 0 && !is_directory(directory / program);
  });
}

}  // namespace waybill
