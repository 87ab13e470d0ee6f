#include "events/journal/sqlite/page_scrubber.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include <fmt/format.h>
#include <sqlite3.h>

namespace waybill {
namespace {

// https://www.sqlite.org/fileformat2.html#b_tree_pages
using Page = std::array<unsigned char, journal_page_bytes>;
constexpr unsigned char table_leaf_type = 0x0d;
constexpr std::size_t leaf_header_bytes = 8;
/// An overflow page begins with a page number. Below this one, its first byte is never `table_leaf_type`.
constexpr int page_count_max = (table_leaf_type << 24) - 1;

/// Returns whether the page has changed.
bool scrub_page(std::span<unsigned char> page) {
  const std::size_t cell_count = page[3] << 8 | page[4], content_offset = page[5] << 8 | page[6];
  const std::size_t unused_offset = leaf_header_bytes + 2 * cell_count;
  if (page[0] != table_leaf_type || unused_offset > content_offset || content_offset > page.size())
    return false;
  const auto unused = page.subspan(unused_offset, content_offset - unused_offset);
  const bool has_content = std::ranges::any_of(unused, std::identity{});
  std::ranges::fill(unused, 0);
  return has_content;
}

struct ScrubbingMethods : sqlite3_io_methods {
  const sqlite3_io_methods* original;
};

int write_scrubbed(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  Page page;
  // SQLite writes whole pages to a database file.
  if (size <= journal_page_bytes && *static_cast<const unsigned char*>(data) == table_leaf_type) {
    std::memcpy(page.data(), data, size);
    scrub_page(std::span(page).first(size));
    data = page.data();
  }
  return static_cast<const ScrubbingMethods*>(file->pMethods)->original->xWrite(file, data, size, offset);
}

}  // namespace

void scrub_written_pages(Database& database) {
  static std::mutex mutex;
  static auto& methods_by_original = *new std::map<const sqlite3_io_methods*, ScrubbingMethods>;
  database.execute(fmt::format("PRAGMA max_page_count = {}", page_count_max));
  sqlite3_file& file = database.get_main_file();
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] =
      methods_by_original.try_emplace(file.pMethods, ScrubbingMethods{*file.pMethods, file.pMethods});
  if (is_new) entry->second.xWrite = write_scrubbed;
  file.pMethods = &entry->second;
}

void scrub_stored_pages(Database& journal) {
  constexpr std::string_view operation = "clearing unused space";
  sqlite3_file& file = journal.get_main_file();
  sqlite3_int64 size = 0;
  journal.check_result(file.pMethods->xFileSize(&file, &size), operation);
  Page page;
  // Only unused bytes change, so a torn write is harmless.
  for (sqlite3_int64 offset = 0; offset + journal_page_bytes <= size; offset += journal_page_bytes) {
    journal.check_result(file.pMethods->xRead(&file, page.data(), journal_page_bytes, offset), operation);
    if (scrub_page(page))
      journal.check_result(file.pMethods->xWrite(&file, page.data(), journal_page_bytes, offset), operation);
  }
  journal.check_result(file.pMethods->xSync(&file, SQLITE_SYNC_NORMAL), operation);
}

}  // namespace waybill
