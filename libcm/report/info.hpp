// The inventory as a table, as JSON, and one attribute at a time.
#pragma once

#include "core/result.hpp"
#include "report/json.hpp"
#include "run/info.hpp"

namespace cm {

/// The filled slots of a pkey table, each with its index, value and membership.
Json pkeys_json(std::span<const Pkey> table);

/// The fields of a port in JSON, which are also what `attribute_text` takes.
std::vector<std::string> attribute_names();

/// The bare value for one port; for several, "DEVICE:PORT VALUE" on a line each.
std::string attribute_text(const Inventory& inventory, const std::string& name);

std::string inventory_text(const Inventory& inventory);

/// The document of `run`, with `ports`.
std::string inventory_json(const Inventory& inventory, const RunResult& run);

}  // namespace cm
