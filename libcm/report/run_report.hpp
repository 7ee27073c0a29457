// A whole run, for a terminal, a browser, a CI server and a metrics collector.
#pragma once

#include "report/changes.hpp"

namespace cm {

// `changes` is null when there is no baseline.

/// The verdict, the coverage, the findings, and a matrix within 100 columns (a table for the small tools).
std::string run_text(const RunResult& run, const Changes* changes = nullptr);
/// One page that loads nothing and runs no script.
std::string run_html(const RunResult& run, const Changes* changes = nullptr);
/// A case for each finding, and one for each host that no error names.
std::string run_junit(const RunResult& run, const Changes* changes = nullptr);

/// They go on every series, so that a collector can tell the files of several runs apart.
using RunLabels = std::map<std::string, std::string>;
/// False for a name that Prometheus refuses, or that a series has already.
bool may_label_a_run(std::string_view name);
/// The text exposition format, as the node exporter's textfile collector reads it.
std::string run_prometheus(const RunResult& run, const Changes* changes = nullptr,
                           const RunLabels& labels = {});

/// False for a run that could not check or was interrupted, and for what a mesh's members had without their
/// leader.
bool is_complete(const RunResult& run);

/// "FAIL: 1 error, 2 warnings".
std::string verdict_line(const RunResult& run);
/// What ran, when and on how much, and what a reader must know of its coverage. Not yet escaped.
std::vector<std::string> summary_lines(const RunResult& run);

/// `text` as the content or a quoted attribute of HTML or XML.
std::string markup_text(std::string_view text);
/// The same for lines, whose ends it keeps.
std::string markup_lines(std::string_view lines);

}  // namespace cm
