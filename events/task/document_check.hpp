// Checks that a delivery's stored bytes are the document that was submitted.
#pragma once

#include <string>

#include "events/task/task.hpp"

namespace waybill {

/// Says how the stored bytes differ from the document's size or hash. Empty if they match, or if the task has
/// no document. The hash of a document of several chunks is left to the reader that streams it.
std::string check_stored_document(FrameSource& frames, const Task& task);

/// Empty if `actual` is `expected`, or if `expected` is empty. `expected` is in hex.
std::string check_document_hash(std::string_view expected, const Sha256& actual);

}  // namespace waybill
