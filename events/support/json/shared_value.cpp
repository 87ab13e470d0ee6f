#include "events/support/json/shared_value.hpp"

#include <charconv>

namespace waybill::json {
namespace {

/// A copy of a Document's nodes. It is a fraction of the size of the parser, which can then be reused.
struct NodeStorage {
  explicit NodeStorage(const Node* root) : nodes(root, root + root->extent) {
    std::size_t size = root->raw_size;
    for (const Node& node : nodes) size += node.key.size() + (has_escapes(node) ? node.text.size() : 0);
    bytes = std::make_unique_for_overwrite<char[]>(size);

    char* end = bytes.get();
    const auto append = [&](std::string_view text) {
      return std::string_view(std::exchange(end, end + text.copy(end, text.size())), text.size());
    };
    append({root->raw, root->raw_size});
    for (Node& node : nodes) {
      node.raw = bytes.get() + (node.raw - root->raw);
      node.key = append(node.key);
      const std::size_t quote_size = node.type == Type::string;
      node.text =
          has_escapes(node) ? append(node.text) : std::string_view(node.raw + quote_size, node.text.size());
    }
  }

  /// Every escape sequence is longer than the bytes that it stands for.
  static bool has_escapes(const Node& node) {
    return node.type == Type::string && node.text.size() + 2 != node.raw_size;
  }

  std::vector<Node> nodes;
  std::unique_ptr<char[]> bytes;
};

}  // namespace

SharedValue::SharedValue(std::string_view text, Names opaque) {
  const Document document(text, "the reply", opaque,
                          {.value_count_max = UINT32_MAX, .validates_opaque_fields = false});
  const auto storage = std::make_shared<const NodeStorage>(document.get_root_node());
  node_ = {storage, storage->nodes.data()};
}

std::int64_t SharedValue::get_integer(std::int64_t default_value) const {
  const std::string_view raw = get_raw_json();
  std::int64_t integer = 0;
  const auto [end, error] = std::from_chars(raw.begin(), raw.end(), integer);
  return error == std::errc{} && end == raw.end() ? integer : default_value;
}

SharedValue SharedValue::operator[](std::string_view name) const {
  if (!is_object()) return {};
  const Node* const end = node_.get() + node_->extent;
  for (const Node* child = node_.get() + 1; child != end; child += child->extent) {
    if (child->key == name) return {*this, child};
  }
  return {};
}

std::vector<SharedValue> SharedValue::get_items() const {
  std::vector<SharedValue> items;
  if (!has_type(Type::array)) return items;
  const Children children(node_.get());
  items.reserve(children.size());
  for (auto child = children.begin(); child != children.end(); ++child) items.push_back({*this, child.node});
  return items;
}

std::vector<std::pair<std::string, SharedValue>> SharedValue::get_members() const {
  std::vector<std::pair<std::string, SharedValue>> members;
  if (!is_object()) return members;
  const Children children(node_.get());
  for (auto child = children.begin(); child != children.end(); ++child)
    members.emplace_back(child.node->key, SharedValue(*this, child.node));
  return members;
}

}  // namespace waybill::json
