// Derives a bundle's readable files from its proof. `export` writes them, and `verify` compares them.
#pragma once

#include "tools/server/export/proof.hpp"

namespace waybill::bundle {

using ChunkSink = absl::FunctionRef<void(std::string_view chunk)>;
/// Passes a file's content to the sink, in chunks.
using ContentWriter = absl::FunctionRef<void(ChunkSink)>;
/// `path` is relative, and consists only of task ids and constants.
using FileVisitor = absl::FunctionRef<void(const std::string& path, ContentWriter write_content)>;

/// A change to the output needs a new `bundle_format`, or existing bundles would fail to verify.
void for_each_readable_file(Proof& proof, FileVisitor visit);

}  // namespace waybill::bundle
