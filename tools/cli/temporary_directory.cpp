#include "tools/cli/temporary_directory.hpp"

#include <csignal>
#include <cstdlib>
#include <system_error>

namespace waybill::cli {
namespace {

/// A closing terminal can send SIGHUP twice, and a second SIGTERM would skip the cleanup.
void terminate_on_hangup(int) {
  std::signal(SIGHUP, SIG_IGN);
  std::raise(SIGTERM);
}

}  // namespace

TemporaryDirectory::TemporaryDirectory()
    : path_((std::filesystem::temp_directory_path() / "waybill-XXXXXX").string()) {
  if (!mkdtemp(path_.data())) throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
  signals_.emplace([this] {
    remove();
    std::_Exit(128 + SIGINT);
  });
  std::signal(SIGPIPE, SIG_IGN);
  // Under nohup, SIGHUP stays ignored.
  if (std::signal(SIGHUP, terminate_on_hangup) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

void TemporaryDirectory::remove() const {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace waybill::cli
