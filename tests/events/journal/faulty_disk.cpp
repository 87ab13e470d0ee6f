#include "tests/events/journal/faulty_disk.hpp"

#include <array>

#include <sqlite3.h>

#include "events/support/database.hpp"
#include "tests/support/files.hpp"

namespace waybill::test {

struct FaultyDisk::Hooks {
  static constexpr std::size_t sector_bytes = 4096;

  static inline FaultyDisk* disk;
  static inline sqlite3_vfs* real_vfs;
  static inline sqlite3_vfs vfs;
  /// SQLite has one table of methods for databases and another for logs.
  static inline std::map<const sqlite3_io_methods*, sqlite3_io_methods> patched;
  static inline sqlite3_io_methods real;

  static int open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags, int* out_flags) {
    const int result = real_vfs->xOpen(real_vfs, name, file, flags, out_flags);
    if (result != SQLITE_OK || !name || std::filesystem::path(name).parent_path() != disk->directory_)
      return result;
    const std::lock_guard lock(disk->mutex_);
    disk->open_names_[file] = std::filesystem::path(name).filename();
    real = *file->pMethods;
    const auto [methods, added] = patched.try_emplace(file->pMethods, real);
    if (added) {
      methods->second.xWrite = write;
      methods->second.xTruncate = truncate;
      methods->second.xSync = sync;
    }
    file->pMethods = &methods->second;
    return result;
  }

  static int remove(sqlite3_vfs*, const char* name, int sync_directory) {
    const std::lock_guard lock(disk->mutex_);
    const std::filesystem::path path(name);
    if (path.parent_path() == disk->directory_) disk->files_.erase(path.filename());
    return real_vfs->xDelete(real_vfs, name, sync_directory);
  }

  static File& get_model(sqlite3_file* file) { return disk->files_[disk->open_names_.at(file)]; }

  static int write(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
    const std::lock_guard lock(disk->mutex_);
    std::string_view remaining(static_cast<const char*>(data), size);
    // WAL preallocation is a long run of identical writes of zeros. Only the first is counted.
    const bool is_zero_fill = size > 32'768 && remaining.find_first_not_of('\0') == remaining.npos;
    if (is_zero_fill && disk->wrote_zero_fill_) return real.xWrite(file, data, size, offset);
    disk->wrote_zero_fill_ = is_zero_fill;
    if (const int error = disk->fault_(++disk->operation_count_, false)) return error;
    for (std::size_t chunk_offset = offset; !remaining.empty();) {
      const std::string_view chunk = remaining.substr(0, sector_bytes - chunk_offset % sector_bytes);
      get_model(file).unsynced.push_back({chunk_offset, std::string(chunk)});
      chunk_offset += chunk.size();
      remaining.remove_prefix(chunk.size());
    }
    return real.xWrite(file, data, size, offset);
  }

  static int truncate(sqlite3_file* file, sqlite3_int64 size) {
    const std::lock_guard lock(disk->mutex_);
    if (const int error = disk->fault_(++disk->operation_count_, false)) return error;
    get_model(file).unsynced.push_back({static_cast<std::size_t>(size), {}});
    return real.xTruncate(file, size);
  }

  static int sync(sqlite3_file* file, int) {
    const std::lock_guard lock(disk->mutex_);
    const int error = disk->fault_(++disk->operation_count_, true);
    File& model = get_model(file);
    // After a failed fsync Linux still shows the pages, but will never write them.
    if (!error) {
      for (const Write& write : model.unsynced) apply(write, model.durable);
    }
    model.unsynced.clear();
    return error;
  }
};

FaultyDisk::FaultyDisk(const std::filesystem::path& directory, Fault fault)
    : directory_(std::filesystem::canonical(directory)), fault_(std::move(fault)) {
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    files_[file.path().filename()].durable = read_file(file.path());
  }
  // The first connection configures SQLite, which must come before any other call.
  const Database first(":memory:", Database::Mode::create);
  Hooks::disk = this;
  Hooks::real_vfs = sqlite3_vfs_find(nullptr);
  Hooks::vfs = *Hooks::real_vfs;
  Hooks::vfs.zName = "faulty";
  Hooks::vfs.xOpen = Hooks::open;
  Hooks::vfs.xDelete = Hooks::remove;
  sqlite3_vfs_register(&Hooks::vfs, 1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&Hooks::vfs);
  sqlite3_vfs_register(Hooks::real_vfs, 1);
}

void FaultyDisk::apply(const Write& write, std::string& file) {
  const std::size_t end = write.offset + write.bytes.size();
  if (write.bytes.empty() || end > file.size()) file.resize(end);
  file.replace(write.offset, write.bytes.size(), write.bytes);
}

std::map<std::string, std::string> FaultyDisk::simulate_power_loss(std::mt19937& random) {
  const std::lock_guard lock(mutex_);
  // None, half, nearly all or all of the sectors.
  std::bernoulli_distribution survives(std::array{0.0, 0.5, 0.95, 1.0}[random() % 4]);
  std::map<std::string, std::string> surviving_files;
  for (const auto& [name, file] : files_) {
    std::string& bytes = surviving_files[name] = file.durable;
    for (const Write& write : file.unsynced) {
      if (survives(random)) apply(write, bytes);
    }
  }
  return surviving_files;
}

}  // namespace waybill::test
