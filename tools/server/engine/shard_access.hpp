// The components needed to read and write shards.
#pragma once

namespace waybill {

class AccountCache;
class ArchiveWorkers;
class Journal;
class Loop;
class Node;
class ShardCalls;
class Views;
namespace cluster {
class Cluster;
}

/// Cheap to copy. The engine owns the components.
struct ShardAccess {
  /// The main loop.
  Loop& loop;
  Node& node;
  Views& views;
  Journal& journal;
  const AccountCache& accounts;
  ShardCalls& calls;
  /// Null on the embedded journal.
  cluster::Cluster* cluster = nullptr;
  /// Null unless `archive_directory` is set.
  ArchiveWorkers* archive = nullptr;
};

}  // namespace waybill
