#include "fabcheck/report_command.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/json.hpp"
#include "report/run_report.hpp"
#include "run/whole_file.hpp"

namespace tools {
namespace {

constexpr std::size_t most_mebibytes = 128;

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*render)(const cm::RunResult&, const cm::Changes*);
};

constexpr Format formats[] = {{"text", ".txt", cm::run_text},
                              {"html", ".html", cm::run_html},
                              {"junit", ".xml", cm::run_junit},
                              {"prometheus", ".prom", cm::run_prometheus}};
constexpr const Format* text_format = &formats[0];

struct SavedRun {
  cm::Json document;  // Has the fields that this release does not know, too.
  cm::RunResult run;
};

SavedRun load(const std::string& path) {
  const std::string text =
      path == "-" ? cm::read_standard_input(most_mebibytes) : cm::read_whole_file(path, most_mebibytes);
  try {
    cm::Json document = cm::parse_json(text);
    cm::RunResult run = cm::run_from_json(document);
    if (run.verdict == cm::Verdict::Pass && cm::first_error(run.findings) != nullptr) {
      cm::fail(cm::error(cm::cause::bad_argument,
                         "Its result is \"pass\", yet it has an error among its findings.",
                         "Give a document as `--json` wrote it."));
    }
    return {std::move(document), std::move(run)};
  } catch (const cm::Failure& failure) {
    cm::Finding finding = failure.finding();
    finding.message = fmt::format("Cannot read a run from {}. {}",
                                  path == "-" ? "standard input" : '"' + path + '"', finding.message);
    cm::fail(std::move(finding));
  }
}

class ReportCommand final : public Subcommand {
 public:
  Command describe() override {
    return {
        "report",
        "Shows a run that was saved with --json.",
        "  fabcheck report run.json\n"
        "  fabcheck report run.json --baseline last-week.json -o run.html\n"
        "  fabcheck report run.json --format junit > junit.xml\n",
        {{"RUN", "FILE", "The saved run; - is standard input", text(path_), true},
         {"--format", "NAME", "text, html, junit or prometheus (default: by the output's extension, or text)",
          [this](const std::string& name) { choose_format(name); }},
         {"--baseline", "FILE", "An earlier run: also show what changed since", file(baseline_path_)},
         {"-o,--output", "FILE", "Write the report there, replacing it in one step", file(output_path_)}}};
  }

  int run(Console& console) override {
    const Format& format = chosen_format();
    const bool to_file = output_path_ && output_path_ != "-";
    if (console.wants_json() && !to_file && &format != text_format) {
      cm::fail(cm::error(cm::cause::bad_argument, "--json and --format cannot both have standard output.",
                         "Add -o FILE, or leave one out."));
    }
    for (const std::string& input : {path_, baseline_path_.value_or(path_)}) {
      std::error_code absent;
      if (!to_file || !std::filesystem::equivalent(input, *output_path_, absent)) continue;
      cm::fail(cm::error(cm::cause::bad_argument,
                         fmt::format("The report would replace the saved run \"{}\".", input),
                         "Give -o another file."));
    }
    SavedRun saved = load(path_);
    if (!console.wants_json()) saved.document = nullptr;  // Makes room for the baseline's.
    std::optional<cm::Changes> changes;
    if (baseline_path_) changes = cm::changes_between(load(*baseline_path_).run, saved.run);

    const std::string report = format.render(saved.run, changes ? &*changes : nullptr);
    if (to_file) {
      cm::write_whole_file(*output_path_, report);
    } else {
      console.lines(report);
    }
    if (console.wants_json()) {
      if (changes) saved.document["changes"] = cm::json_of(*changes);
      console.document(cm::to_json_text(saved.document));
    }
    return exit_status::of(saved.run.verdict);
  }

 private:
  // An empty name, as from an unset variable, must fail rather than mean "none".
  static Reader file(std::optional<std::string>& target) {
    return [&target](const std::string& path) { target = path; };
  }

  void choose_format(const std::string& name) {
    for (const Format& format : formats) {
      if (format.name == cm::lower_case(name)) format_ = &format;
    }
    if (format_ == nullptr)
      throw UsageError(fmt::format("\"{}\" is not text, html, junit or prometheus.", name));
  }

  const Format& chosen_format() const {
    if (format_ != nullptr) return *format_;
    for (const Format& format : formats) {
      if (output_path_ && output_path_->ends_with(format.extension)) return format;
    }
    return *text_format;
  }

  std::string path_;
  std::optional<std::string> baseline_path_;
  std::optional<std::string> output_path_;
  const Format* format_ = nullptr;
};

}  // namespace

std::unique_ptr<Subcommand> report_command() {
  return std::make_unique<ReportCommand>();
}

}  // namespace tools
