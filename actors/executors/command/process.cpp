#include "actors/executors/command/process.hpp"

#include <csignal>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace waybill {
namespace {

void check_system_call(bool succeeded, const char* operation) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), operation);
}

/// Returns a descriptor above the numbers that the supervisor's descriptors are mapped to.
FileDescriptor move_above_reserved_descriptors(int number) {
  FileDescriptor original(number);
  if (number > supervisor::image_descriptor) return original;
  if (number >= 0) number = fcntl(number, F_DUPFD_CLOEXEC, supervisor::image_descriptor + 1);
  check_system_call(number >= 0, "cannot open a file descriptor");
  return FileDescriptor(number);
}

FileDescriptor create_memory_file(const char* name, std::string_view bytes) {
  FileDescriptor file = move_above_reserved_descriptors(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  check_system_call(pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes),
                    "cannot write to memory");
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
  return file;
}

/// Returns the write end.
FileDescriptor open_pipe(FileDescriptor& read_end) {
  int ends[2];
  check_system_call(pipe2(ends, O_CLOEXEC) == 0, "cannot open a pipe");
  read_end = FileDescriptor(ends[0]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return move_above_reserved_descriptors(ends[1]);
}

std::vector<char*> make_c_string_array(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Returns whether any bytes were read.
bool read_pipe(FileDescriptor& pipe, const std::function<void(std::string_view)>& on_data) {
  char bytes[65536];
  const ssize_t size = read(pipe.get(), bytes, sizeof bytes);
  if (size == 0) pipe = {};
  if (size > 0) on_data({bytes, static_cast<std::size_t>(size)});
  return size > 0;
}

}  // namespace

Process::Process() {
  int ends[2];
  check_system_call(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "cannot open a socket");
  control_ = FileDescriptor(ends[0]);
  supervisor_control_ = move_above_reserved_descriptors(ends[1]);
}

Process::~Process() {
  kill();
  while (supervisor_id_ > 0 && waitpid(supervisor_id_, nullptr, 0) < 0 && errno == EINTR) continue;
}

// posix_spawn shares the parent's address space until exec, so its cost is independent of the parent's size.
void Process::launch(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                     std::string_view input, Millis grace_ms) {
  static const FileDescriptor image =
      create_memory_file("task-supervisor", supervisor::get_executable_image());
  const FileDescriptor inherited_descriptors[] = {create_memory_file("input", input), open_pipe(output_),
                                                  open_pipe(log_), std::move(supervisor_control_)};
  std::vector<std::string> arguments = {"task-supervisor", std::to_string(grace_ms)};
  arguments.insert(arguments.end(), command.begin(), command.end());

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (int i = 0; i <= supervisor::control_descriptor; ++i) {
    posix_spawn_file_actions_adddup2(&files, inherited_descriptors[i].get(), i);
  }
  posix_spawn_file_actions_adddup2(&files, image.get(), supervisor::image_descriptor);
  posix_spawn_file_actions_addclosefrom_np(&files, supervisor::image_descriptor + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  // In its own session, the supervisor survives Ctrl-C and a kill of this process group.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const std::string path = "/proc/self/fd/" + std::to_string(supervisor::image_descriptor);
  const int error =
      posix_spawn(&supervisor_id_, path.c_str(), &files, &attributes, make_c_string_array(arguments).data(),
                  make_c_string_array(environment).data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error) throw std::system_error(error, std::generic_category(), "cannot start the command's supervisor");
}

bool Process::poll_output(const Listener& listener, Millis timeout) {
  pollfd poll_descriptors[] = {
      {output_.get(), POLLIN, 0}, {log_.get(), POLLIN, 0}, {control_.get(), POLLIN, 0}};
  poll(poll_descriptors, 3, static_cast<int>(timeout));
  if (poll_descriptors[0].revents) read_pipe(output_, listener.output);
  if (poll_descriptors[1].revents) read_pipe(log_, listener.log);
  if ((poll_descriptors[0].revents || poll_descriptors[1].revents) && output_.get() < 0 && log_.get() < 0) {
    send_control_message(supervisor::ControlMessage::output_closed);
  }
  if (!poll_descriptors[2].revents || receive_status()) return true;
  // The pipes may never reach end of file if the command passed them to an unrelated process.
  constexpr int reads_max = 64;
  for (int i = 0; i < reads_max && read_pipe(output_, listener.output); ++i) continue;
  for (int i = 0; i < reads_max && read_pipe(log_, listener.log); ++i) continue;
  return false;
}

bool Process::receive_status() {
  ssize_t size = recv(control_.get(), &outcome_, sizeof outcome_, MSG_DONTWAIT);
  // An unread control message causes one ECONNRESET before the pending status messages.
  if (size < 0 && errno == ECONNRESET) size = recv(control_.get(), &outcome_, sizeof outcome_, MSG_DONTWAIT);
  if (size != sizeof outcome_) {
    // The supervisor was killed.
    if (id_ > 0) ::kill(-id_, SIGKILL);
    outcome_ = {supervisor::StatusMessage::ended, W_EXITCODE(0, SIGKILL)};
  }
  if (outcome_.kind == supervisor::StatusMessage::started) id_ = outcome_.value;
  return outcome_.kind == supervisor::StatusMessage::started;
}

void Process::send_control_message(supervisor::ControlMessage message) {
  send(control_.get(), &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void Process::interrupt() { send_control_message(supervisor::ControlMessage::interrupt); }

void Process::kill() { shutdown(control_.get(), SHUT_WR); }

}  // namespace waybill
