// One page of a list query.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "events/support/request_error.hpp"

namespace waybill {

template <class Item>
struct Page {
  std::vector<Item> items;
  /// The cursor of the next page, if there is one. An empty cursor selects the first page.
  std::optional<std::string> next;
};

inline RequestError make_invalid_cursor_error() {
  return make_invalid_field("cursor", "is not valid; pass the `next` of the previous page");
}

}  // namespace waybill
