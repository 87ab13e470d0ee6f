// The server's configuration file, which docs/configuration.md describes.
#pragma once

#include <filesystem>

#include "tools/server/api/settings.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill {

struct Configuration {
  /// Its `kafka` is left unset.
  EngineSettings engine;
  /// Used if it has brokers, which may come from the command line.
  KafkaSettings kafka;
  api::Settings api;
};

/// Throws, naming the line and the fix.
Configuration read_configuration(const std::filesystem::path& file);

}  // namespace waybill
