// waybill schedule import
#pragma once

#include "tools/cli/command.hpp"

namespace waybill::cli {

void add_schedule_import_command(Command& schedule);

}  // namespace waybill::cli
