#include <fstream>

#include <fmt/format.h>

#include "tools/server/export/bundle.hpp"
#include "tools/server/export/proof_writer.hpp"
#include "tools/server/export/readable_files.hpp"

namespace waybill::bundle {
namespace {

void write_file(const std::filesystem::path& path, absl::FunctionRef<void(std::ostream&)> write_content) {
  create_directories(path.parent_path());
  std::ofstream output(path, std::ios::binary | std::ios::noreplace);
  if (output) write_content(output);
  output.close();
  if (!output) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace

void check_output_directory(const std::filesystem::path& directory) {
  if (exists(directory) && (!is_directory(directory) || !is_empty(directory)))
    throw std::runtime_error(fmt::format("{} exists, and is not an empty directory", directory.string()));
}

BundleSummary write_bundle(const std::filesystem::path& directory, audit::JournalScanner& scanner,
                           const ExportPlan& plan) {
  check_output_directory(directory);
  create_directories(directory);
  permissions(directory, std::filesystem::perms::owner_all);
  try {
    write_file(directory / proof_file_name,
               [&](std::ostream& output) { write_proof(output, scanner, plan.shard, plan.frames); });
    Proof proof(std::make_unique<std::ifstream>(directory / proof_file_name, std::ios::binary),
                [](ShardId, const ShardHead&) {});
    for_each_readable_file(proof, [&](const std::string& path, ContentWriter write_content) {
      write_file(directory / path, [&](std::ostream& output) {
        write_content([&](std::string_view chunk) { output << chunk; });
      });
    });
    return summarize_proof(proof);
  } catch (...) {
    for (const auto& entry : std::filesystem::directory_iterator(directory)) remove_all(entry.path());
    throw;
  }
}

}  // namespace waybill::bundle
