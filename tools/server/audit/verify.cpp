#include "tools/server/audit/verify.hpp"

#include <algorithm>
#include <deque>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "projections/runtime/views.hpp"
#include "tools/server/audit/redaction_check.hpp"
#include "tools/server/audit/temporary_views.hpp"
#include "tools/server/audit/view_comparison.hpp"

namespace waybill::audit {
namespace {

/// Call it while handling `error`.
[[noreturn]] void rethrow_views_error(const std::filesystem::path& file, const std::exception& error) {
  if (!is_views_corruption(error)) throw;
  throw std::runtime_error(fmt::format(
      "the views in {} are wrong: {}. Stop the server and delete that file; the next start rebuilds it",
      file.string(), error.what()));
}

/// `source` describes the origin of `checkpoint`, for error messages.
void require_checkpoint(JournalScanner& scanner, const Checkpoint& checkpoint, std::string_view source) {
  const CommitNumber last =
      checkpoint.shard < scanner.shard_count() ? scanner.end(checkpoint.shard).number : 0;
  if (checkpoint.number > last) {
    throw CorruptionError(
        fmt::format("the journal is truncated or was replaced: shard {} ends at commit {}, but {} {}",
                    checkpoint.shard, last, source, checkpoint.number));
  }
  const ShardHead& base = scanner.base(checkpoint.shard);
  if (checkpoint.number < base.number) {
    throw std::runtime_error(
        fmt::format("a format 1 cleanup has trimmed shard {} up to commit {}, and {} {}, which "
                    "can no longer be checked",
                    checkpoint.shard, base.number, source, checkpoint.number));
  }
  const ShardHead actual = checkpoint.number == base.number
                               ? base
                               : scanner.reader().read_commit(checkpoint.shard, checkpoint.number)->head();
  if (to_hex(actual.hash) != checkpoint.hash) {
    throw CorruptionError(
        fmt::format("the journal was rewritten or replaced: in shard {}, {} {} with a different hash",
                    checkpoint.shard, source, checkpoint.number));
  }
}

/// Whether a running server may have erased or removed frames since it wrote `stored`.
bool has_recent_redaction(JournalScanner& scanner, const StoredViews& stored) {
  bool is_found = false;
  for (ShardId shard = 0; shard < scanner.shard_count(); ++shard) {
    CommitNumber number = stored.contains(shard) ? stored.at(shard).head.number : scanner.end(shard).number;
    number = std::max(number, scanner.base(shard).number);
    is_found |= scanner.reader().find_pending_redaction(shard, number) != 0;
    while (const CommitPtr commit = scanner.reader().read_commit(shard, ++number))
      commit->for_each_frame([&](const Frame& frame) { is_found |= frame.kind == FrameKind::redaction; });
  }
  return is_found;
}

void check_no_recent_redaction(JournalScanner& scanner, const StoredViews& stored,
                               const std::exception& error) {
  if (is_views_corruption(error) && has_recent_redaction(scanner, stored))
    throw std::runtime_error(
        "a cleanup or an erasure ran during the check; run verify again once it has ended");
}

void require_indexed_relocation(JournalScanner& scanner, ShardId shard, const Frame& relocated) {
  if (scanner.reader().resolve_position(shard, relocated.previous) >= relocated.position) return;
  throw CorruptionError(
      fmt::format("the journal is corrupt: its index lacks a frame that commit {} of shard {} relocates",
                  get_commit_number(relocated.position), shard));
}

}  // namespace

std::optional<Checkpoint> Checkpoint::parse(std::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(absl::StripAsciiWhitespace(std::string(text)), ':');
  std::uint32_t shard = 0;
  CommitNumber number = 0;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[0], &shard) || shard >= shard_count_max ||
      !absl::SimpleAtoi(parts[1], &number) || number == 0 || parts[2].size() != 2 * sizeof(Sha256) ||
      !std::ranges::all_of(parts[2], absl::ascii_isxdigit)) {
    return std::nullopt;
  }
  return Checkpoint{static_cast<ShardId>(shard), number, absl::AsciiStrToLower(parts[2])};
}

std::string Checkpoint::to_string() const { return fmt::format("{}:{}:{}", shard, number, hash); }

StoredShardViews::StoredShardViews(const std::filesystem::path& views_path, ShardId shard) try
    : path(views_path),
      file(path, Database::Mode::read_only),
      transaction(file.database()),
      head(file.read_head(shard)) {
} catch (const std::exception& error) {
  rethrow_views_error(views_path, error);
}

StoredViews open_stored_views(const std::filesystem::path& data_directory) {
  StoredViews views;
  for (ShardId shard = 0; shard < shard_count_max; ++shard) {
    if (const auto path = get_views_path(data_directory, shard); exists(path))
      views.try_emplace(shard, path, shard);
  }
  return views;
}

VerificationResult verify(JournalScanner& scanner, StoredViews& stored,
                          const std::vector<Checkpoint>& saved_heads,
                          const std::filesystem::path& temporary_directory) try {
  for (const Checkpoint& head : saved_heads) require_checkpoint(scanner, head, "the saved head is commit");

  VerificationResult result;
  std::deque<TemporaryViews> replayed;
  const auto count_event = [&](const Frame& frame) { result.events += frame.kind == FrameKind::event; };
  for (ShardId shard = 0; shard < scanner.shard_count(); ++shard) {
    replayed.emplace_back(get_views_path(temporary_directory, shard), scanner)
        .fold_relocated_frames(scanner, shard);
    scanner.for_each_relocated_frame(shard, count_event);
  }
  Timestamp latest = 0;
  std::vector<RedactionCheck> redactions(scanner.shard_count());
  const auto fold_remaining_commits = [&] {
    while (const CommitPtr commit = scanner.next()) {
      redactions[commit->shard()].add_commit(commit);
      replayed[commit->shard()].fold(*commit);
      latest = std::max(latest, commit->header().at());
      ++result.commits;
      commit->for_each_frame([&](const Frame& frame) {
        count_event(frame);
        if (frame.kind == FrameKind::relocated) require_indexed_relocation(scanner, commit->shard(), frame);
      });
    }
  };

  for (const auto& [shard, views] : stored) {
    if (views.head.number)
      require_checkpoint(scanner, {shard, views.head.number, to_hex(views.head.hash)},
                         "the views have commit");
    if (shard < scanner.shard_count()) scanner.set_limit(shard, views.head.number);
  }
  fold_remaining_commits();
  // A removal without an order is reported first, because it also makes the views differ.
  std::exception_ptr views_error;
  const std::filesystem::path* wrong_file = nullptr;
  for (auto& [shard, views] : stored) {
    if (views_error || shard >= scanner.shard_count()) break;
    try {
      compare_views(views.file, replayed[shard].file(), latest);
    } catch (const std::exception&) {
      views_error = std::current_exception();
      wrong_file = &views.path;
    }
  }

  for (ShardId shard = 0; shard < scanner.shard_count(); ++shard) {
    const ShardHead& end = scanner.end(shard);
    scanner.set_limit(shard, end.number);
    if (end.number) result.heads.push_back({shard, end.number, to_hex(end.hash)});
  }
  fold_remaining_commits();
  for (ShardId shard = 0; shard < scanner.shard_count(); ++shard) {
    for (CommitNumber number = scanner.end(shard).number;
         const CommitPtr commit = scanner.reader().read_commit(shard, ++number);)
      redactions[shard].add_orders(*commit);
    redactions[shard].finish(shard);
  }
  try {
    if (views_error) std::rethrow_exception(views_error);
  } catch (const std::exception& error) {
    check_no_recent_redaction(scanner, stored, error);
    rethrow_views_error(*wrong_file, error);
  }
  return result;
} catch (const std::exception& error) {
  check_no_recent_redaction(scanner, stored, error);
  throw;
}

}  // namespace waybill::audit
