// Files of runs that were saved with --json. They can be large, so their flows never exist as one JSON tree.
#pragma once

#include <nlohmann/json.hpp>

#include "report/json.hpp"

namespace cm {

/// A document as it was read, with the fields that this release does not know.
struct OriginalDocument {
  Json tree;                       ///< Its list of flows is empty.
  std::vector<std::string> flows;  ///< Each as a line.
};

struct SavedRun {
  RunResult run;
  std::optional<OriginalDocument> original;
};

/// Each of the documents that follow one another in `text`. The limits of `parse_json` hold for all together.
std::vector<SavedRun> read_saved_runs(std::string text, bool keeps_originals);

/// The hosts of a mesh share one stdout under a launcher. This picks the leader's run, and adds what the
/// others found to `left_out`. With no leader's, it joins the members' runs. Any other mix is refused.
SavedRun sole_run(std::vector<SavedRun> runs, Findings& left_out);

/// Makes a change for the worse an error of the run, in every format.
void fail_if_worse(SavedRun& saved, const Changes& changes);

/// `changes` may be null.
std::string to_json_text(const SavedRun& saved, const Changes* changes);

}  // namespace cm
