// Copies a journal between a data directory and Kafka. No node may be running on the directory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "events/journal/kafka/kafka_settings.hpp"

namespace waybill {

/// The unit is commits. May be empty.
using TransferProgress = std::function<void(std::uint64_t done, std::uint64_t total)>;

/// Mirrors the topic's current contents into `directory`, for `open_journal_reader`. Only reads from Kafka.
void mirror_kafka(const KafkaSettings& settings, const std::filesystem::path& directory,
                  const TransferProgress& progress);

/// Writes an embedded journal to the topic, and reads it back to compare. The caller holds the DirectoryLock.
/// Resumes an interrupted copy, and throws if the topic holds a different journal.
void copy_to_kafka(const std::filesystem::path& data_directory, const KafkaSettings& settings,
                   const TransferProgress& progress);

}  // namespace waybill
