#include "events/support/content_type.hpp"

#include <algorithm>
#include <map>

#include <absl/strings/ascii.h>

namespace waybill {
namespace {

/// The types are those of RFC 1767.
std::string guess_edi_type(std::string_view prefix) {
  // Skips a byte-order mark and whitespace.
  const std::string_view segment(std::ranges::find_if(prefix, absl::ascii_isgraph), prefix.end());
  if (segment.starts_with("ISA")) return "application/edi-x12";
  return segment.starts_with("UNA") || segment.starts_with("UNB") ? "application/edifact"
                                                                  : "application/edi-consent";
}

}  // namespace

std::string guess_content_type(const std::filesystem::path& file, std::string_view prefix) {
  static const std::map<std::string, std::string> types{
      {".csv", "text/csv"},        {".edifact", "application/edifact"},
      {".gz", "application/gzip"}, {".json", "application/json"},
      {".md", "text/markdown"},    {".pdf", "application/pdf"},
      {".txt", "text/plain"},      {".x12", "application/edi-x12"},
      {".xml", "application/xml"}, {".zip", "application/zip"}};
  const std::string extension = absl::AsciiStrToLower(file.extension().string());
  if (extension == ".edi") return guess_edi_type(prefix);
  const auto found = types.find(extension);
  return found == types.end() ? "application/octet-stream" : found->second;
}

}  // namespace waybill
