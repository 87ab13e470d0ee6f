// An LD_PRELOAD library that lets the address check be tested with no traffic leaving the machine, even if
// the check is broken. The name 10-0-0-1.test resolves to 10.0.0.1, and fd00--1.test to fd00::1; no other
// name resolves. A connection to any address but 127.0.0.1 is blocked and logged to stderr. If
// FAKE_NETWORK_DIRECTORY is set, its file hosts/NAME lists the addresses of NAME, and its directory certs
// replaces /etc/ssl/certs. If FAKE_FULL_SEND_BUFFER is set, a send of 16 KiB or more fills its socket's
// buffer until the thread polls that socket for output. FAKE_CORE_COUNT sets the number of cores.
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>

namespace {

thread_local int full_socket = -1;

const char* get_fake_directory() { return std::getenv("FAKE_NETWORK_DIRECTORY"); }

/// The loader only warns about a library that it cannot preload, so the tests look for this line.
[[gnu::constructor]] void report_loaded() { std::fputs("fake network: loaded\n", stderr); }

std::vector<std::string> get_addresses(std::string name) {
  if (const char* directory = get_fake_directory()) {
    std::ifstream file(directory + ("/hosts/" + name));
    std::vector<std::string> addresses(std::istream_iterator<std::string>(file), {});
    if (!addresses.empty()) return addresses;
  }
  if (name.ends_with(".test")) {
    name.erase(name.rfind('.'));
    std::ranges::replace(name, '-', name.contains("--") ? ':' : '.');
  }
  return {name};
}

int load_certificates(const char* function_name, void* store, std::string path) {
  if (get_fake_directory() && path.starts_with("/etc/ssl/certs"))
    path.replace(0, path.find("/certs"), get_fake_directory());
  return reinterpret_cast<int (*)(void*, const char*)>(dlsym(RTLD_NEXT, function_name))(store, path.c_str());
}

}  // namespace

extern "C" int X509_STORE_load_file(void* store, const char* path) {
  return load_certificates(__func__, store, path);
}
extern "C" int X509_STORE_load_path(void* store, const char* path) {
  return load_certificates(__func__, store, path);
}

extern "C" int sched_getaffinity(pid_t process, std::size_t size, cpu_set_t* cores) noexcept {
  static const auto real =
      reinterpret_cast<decltype(&sched_getaffinity)>(dlsym(RTLD_NEXT, "sched_getaffinity"));
  const char* core_count = std::getenv("FAKE_CORE_COUNT");
  if (!core_count) return real(process, size, cores);
  CPU_ZERO_S(size, cores);
  for (int core = 0; core < std::atoi(core_count); ++core) CPU_SET_S(core, size, cores);
  return 0;
}

extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  static const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  addrinfo numeric = hints ? *hints : addrinfo{};
  numeric.ai_flags = AI_NUMERICHOST;
  numeric.ai_family = AF_UNSPEC;
  if (!name) return real(nullptr, service, &numeric, found);
  for (const std::string& address : get_addresses(name)) {
    if (const int error = real(address.c_str(), service, &numeric, found)) return error;
    // glibc frees the nodes one by one, so its lists can be concatenated.
    while (*found) found = &(*found)->ai_next;
  }
  return 0;
}

extern "C" ssize_t send(int socket, const void* bytes, std::size_t size, int flags) {
  static const auto real = reinterpret_cast<decltype(&send)>(dlsym(RTLD_NEXT, "send"));
  if (socket == full_socket) return errno = EAGAIN, -1;
  if (size >= 16 << 10 && std::getenv("FAKE_FULL_SEND_BUFFER")) full_socket = socket;
  return real(socket, bytes, size, flags);
}

extern "C" int poll(pollfd* descriptors, nfds_t count, int timeout_ms) {
  static const auto real = reinterpret_cast<decltype(&poll)>(dlsym(RTLD_NEXT, "poll"));
  const int ready_count = real(descriptors, count, timeout_ms);
  for (nfds_t index = 0; ready_count > 0 && index < count; ++index) {
    if (descriptors[index].fd == full_socket && descriptors[index].revents & POLLOUT) full_socket = -1;
  }
  return ready_count;
}

extern "C" int connect(int socket, const sockaddr* target, socklen_t size) {
  static const auto real = reinterpret_cast<decltype(&connect)>(dlsym(RTLD_NEXT, "connect"));
  const bool is_loopback =
      target->sa_family == AF_INET &&
      reinterpret_cast<const sockaddr_in*>(target)->sin_addr.s_addr == htonl(INADDR_LOOPBACK);
  if (is_loopback) return real(socket, target, size);
  if (target->sa_family != AF_UNIX) std::fputs("fake network: stopped a connection\n", stderr);
  errno = ENETUNREACH;
  return -1;
}
