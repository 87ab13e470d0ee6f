// The process supervisor: runs one command for waybill, and kills all of its descendants when the attempt
// ends. It is started for every attempt, so it links only the C library.
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/executors/command/supervisor/protocol.hpp"

namespace {

using waybill::supervisor::control_descriptor;
using waybill::supervisor::ControlMessage;
using waybill::supervisor::output_drain_timeout_ms;
using waybill::supervisor::StatusMessage;

void send_status(StatusMessage status) { send(control_descriptor, &status, sizeof status, MSG_NOSIGNAL); }

pid_t get_parent_id(pid_t process) {
  char text[256];
  std::snprintf(text, sizeof text, "/proc/%d/stat", process);
  const int file = open(text, O_RDONLY);
  const ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  text[size > 0 ? size : 0] = '\0';
  // The format is "PID (NAME) STATE PARENT", and NAME may contain any character.
  const char* name_end = std::strrchr(text, ')');
  return name_end ? std::atoi(name_end + 4) : 0;
}

void kill_children() {
  DIR* processes = opendir("/proc");
  if (!processes) return;
  while (const dirent* entry = readdir(processes)) {
    const pid_t process = std::atoi(entry->d_name);
    if (process > 0 && get_parent_id(process) == getpid()) kill(process, SIGKILL);
  }
  closedir(processes);
}

/// The leader of a new process group, and all of its descendants.
class ProcessTree {
 public:
  /// Returns an errno.
  int launch(char** command) {
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    return posix_spawnp(&leader_, command[0], nullptr, &attributes, command, environ);
  }

  /// Returns whether any child process remains.
  bool reap(int options = WNOHANG) {
    for (int status = 0;; options = WNOHANG) {
      const pid_t child = waitpid(-1, &status, options);
      if (child <= 0) return child == 0;
      if (child != leader_) continue;
      has_leader_exited_ = true;
      outcome_.value = status;
    }
  }

  /// Returns whether the group has a member.
  bool signal_group(int number) {
    if (!has_leader_exited_ && number != 0) outcome_.signalled = 1;
    return kill(-leader_, number) == 0;
  }

  /// Processes that left the group are reparented to this subreaper as their parents exit.
  void kill_all() {
    if (!reap()) return;
    signal_group(SIGKILL);
    do {
      kill_children();
    } while (reap(0));
  }

  pid_t leader() const { return leader_; }
  bool has_leader_exited() const { return has_leader_exited_; }
  StatusMessage outcome() const { return outcome_; }

 private:
  pid_t leader_ = 0;
  bool has_leader_exited_ = false;
  StatusMessage outcome_{StatusMessage::ended, 0};
};

void start_timer(int timer, long delay_ms) {
  const itimerspec expiry{{}, {delay_ms / 1000, delay_ms % 1000 * 1'000'000 + 1}};
  timerfd_settime(timer, 0, &expiry, nullptr);
}

/// Returns when the remaining processes must be killed: true if `output_drain_timeout_ms` has expired.
bool supervise_processes(ProcessTree& process_tree, int child_signals, int kill_timer, long grace_ms) {
  enum class Phase { running, interrupted, draining_output } phase = Phase::running;
  pollfd poll_descriptors[] = {
      {control_descriptor, POLLIN, 0}, {child_signals, POLLIN, 0}, {kill_timer, POLLIN, 0}};
  for (bool is_output_closed = false;;) {
    poll(poll_descriptors, 3, -1);
    signalfd_siginfo ignored;
    if (poll_descriptors[1].revents && read(child_signals, &ignored, sizeof ignored) < 0) return false;
    if (!process_tree.reap()) return false;
    if (process_tree.has_leader_exited() && phase == Phase::running) {
      phase = Phase::draining_output;
      start_timer(kill_timer, output_drain_timeout_ms);
    }
    // A shell exits immediately on SIGTERM. Its children still get the grace period to clean up.
    if (process_tree.has_leader_exited() && phase == Phase::interrupted && !process_tree.signal_group(0))
      return false;
    if (poll_descriptors[0].revents) {
      ControlMessage message{};
      if (read(control_descriptor, &message, sizeof message) <= 0) return false;
      if (message == ControlMessage::output_closed) {
        is_output_closed = true;
      } else if (phase == Phase::running) {
        phase = Phase::interrupted;
        process_tree.signal_group(SIGTERM);
        process_tree.signal_group(SIGCONT);
        start_timer(kill_timer, grace_ms);
      }
    }
    if (phase == Phase::draining_output && is_output_closed) return false;
    if (poll_descriptors[2].revents) return phase == Phase::draining_output;
  }
}

}  // namespace

int main(int, char** arguments) {
  prctl(PR_SET_NAME, arguments[0]);
  close(waybill::supervisor::image_descriptor);
  fcntl(control_descriptor, F_SETFD, FD_CLOEXEC);
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  // All signals are blocked from the start, so only SIGKILL can end the supervisor early.
  const int child_signals = signalfd(-1, &child_ended, SFD_CLOEXEC);
  const int kill_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  const bool ready = child_signals >= 0 && kill_timer >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;

  ProcessTree process_tree;
  if (const int error = ready ? process_tree.launch(arguments + 2) : errno) {
    send_status({StatusMessage::not_started, error});
    return 1;
  }
  send_status({StatusMessage::started, process_tree.leader()});
  // The pipes cannot reach end of file while this process has them open.
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  const bool drain_timed_out =
      supervise_processes(process_tree, child_signals, kill_timer, std::atol(arguments[1]));
  process_tree.kill_all();
  StatusMessage outcome = process_tree.outcome();
  outcome.drain_timed_out = drain_timed_out;
  send_status(outcome);
}
