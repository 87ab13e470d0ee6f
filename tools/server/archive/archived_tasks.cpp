#include "tools/server/archive/archived_tasks.hpp"

namespace waybill::archive {
namespace {

/// Enough for an entire file, unless it has a large document.
constexpr std::size_t cached_file_blocks_max = 48;

}  // namespace

ArchivedTasks::ArchivedTasks(FileReader file)
    : file_(std::move(file)),
      blocks_(cached_file_blocks_max),
      frames_(file_.name().shard, [this](CommitNumber number) {
        return find_commit(load_block(file_.find_block(number).value()), number);
      }) {
  for_each_commit([&](const CommitPtr& commit) { frames_.add_commit(*commit); });
  try {
    states_ = frames_.fold_tasks();
  } catch (const CorruptionError& error) {
    file_.throw_corruption(error.what());
  }
}

void ArchivedTasks::for_each_commit(absl::FunctionRef<void(const CommitPtr&)> visit) {
  for (std::size_t block_index = 0; block_index < file_.blocks().size(); ++block_index) {
    // A copy, since `visit` may read frames and so evict the block.
    for (const CommitPtr& commit : std::vector(load_block(block_index))) visit(commit);
  }
}

const std::vector<CommitPtr>& ArchivedTasks::load_block(std::size_t block_index) {
  return blocks_.get_or_load(block_index, [&] { return file_.read_block(block_index); });
}

}  // namespace waybill::archive
