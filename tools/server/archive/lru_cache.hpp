// A small cache that evicts its least recently used entry.
#pragma once

#include <algorithm>
#include <list>
#include <utility>

namespace waybill::archive {

template <class Key, class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// Calls `load` on a miss. The result is valid until the next call.
  template <class Loader>
  const Value& get_or_load(const Key& key, Loader&& load) {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.emplace_front(key, load());
      if (entries_.size() > capacity_) entries_.pop_back();
    }
    return entries_.front().second;
  }

  void clear() { entries_.clear(); }

 private:
  using Entry = std::pair<Key, Value>;

  std::size_t capacity_;
  /// The most recently used comes first.
  std::list<Entry> entries_;
};

}  // namespace waybill::archive
