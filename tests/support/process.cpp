#include "tests/support/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tests/support/wait.hpp"

namespace waybill::test {
namespace {

Strings merge_environment(Environment environment) {
  for (char** variable = environ; *variable; ++variable) {
    const std::string line = *variable;
    const auto equals = line.find('=');
    if (!line.starts_with("WAYBILL_")) environment.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  Strings variables;
  for (const auto& [name, value] : environment) {
    if (!value.empty()) variables.push_back(name + "=" + value);
  }
  return variables;
}

std::vector<char*> to_c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Process::Process(const ProcessOptions& options) {
  const std::string streams[] = {streams_.write("0", options.input), streams_.write("1", ""),
                                 streams_.write("2", "")};
  const Strings variables = merge_environment(options.environment);
  const auto arguments = to_c_strings(options.command);
  const auto environment = to_c_strings(variables);
  const int parent = ::getpid();

  pid_ = ::fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ > 0) return;

  // Other threads may have held locks at the fork, so nothing here allocates.
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int stream = 0; stream < 3; ++stream) {
    ::dup2(::open(streams[stream].c_str(), stream ? O_WRONLY | O_APPEND : O_RDONLY), stream);
  }
  ::closefrom(3);
  if (::getppid() == parent &&
      (options.working_directory.empty() || ::chdir(options.working_directory.c_str()) == 0)) {
    ::execvpe(arguments[0], arguments.data(), environment.data());
  }
  ::_exit(127);
}

Process::~Process() {
  if (!is_running()) return;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool Process::is_running() {
  int status = 0;
  if (!exit_code_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return !exit_code_;
}

void Process::signal(int number) {
  if (is_running()) ::kill(pid_, number);
}

ProcessResult Process::wait() {
  if (!wait_until([&] { return !is_running(); }, 2 * default_timeout_ms)) {
    throw std::runtime_error("timed out waiting for the process to exit; its output:\n" + read_stdout() +
                             read_stderr());
  }
  return {*exit_code_, read_stdout(), read_stderr()};
}

std::optional<std::size_t> Process::get_peak_memory_mib() const {
  if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace")) return std::nullopt;
  const std::string status = read_file("/proc/" + std::to_string(pid_) + "/status");
  return std::stoul(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

std::string Process::read_stdout() const { return read_file(streams_.path() / "1"); }
std::string Process::read_stderr() const { return read_file(streams_.path() / "2"); }

std::string get_waybill_path() {
  if (const char* configured_path = std::getenv("WAYBILL_BIN"))
    return std::filesystem::absolute(configured_path);
  return WAYBILL_PROGRAM;
}

}  // namespace waybill::test
