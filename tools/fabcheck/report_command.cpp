#include "fabcheck/report_command.hpp"

#include <fmt/format.h>

#include <csignal>

#include "core/text.hpp"
#include "report/run_report.hpp"
#include "report/saved_run.hpp"
#include "report/text.hpp"
#include "report/timeline.hpp"
#include "run/whole_file.hpp"

namespace tools {
namespace {

constexpr std::size_t most_mebibytes = 128;

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*render)(const cm::SavedRun&, const cm::Changes*, const cm::RunLabels&);
  std::string (cm::Timeline::*render_events)() const = nullptr;
};

template <auto Render>
std::string render_run(const cm::SavedRun& saved, const cm::Changes* changes,
                       const cm::RunLabels& /*labels*/) {
  return Render(saved.run, changes);
}

constexpr Format text_format{"text", ".txt", render_run<cm::run_text>, &cm::Timeline::text};
constexpr Format json_format{
    "json", "", [](auto& saved, auto* changes, auto&) { return cm::to_json_text(saved, changes); },
    &cm::Timeline::json};
constexpr Format prometheus_format{"prometheus", ".prom", [](auto& saved, auto* changes, auto& labels) {
                                     return cm::run_prometheus(saved.run, changes, labels);
                                   }};
constexpr Format formats[] = {text_format,
                              {"html", ".html", render_run<cm::run_html>, &cm::Timeline::html},
                              {"junit", ".xml", render_run<cm::run_junit>},
                              prometheus_format,
                              json_format};

[[noreturn]] void refuse(std::string message, std::string fix) {
  cm::fail(cm::error(cm::cause::bad_argument, std::move(message), std::move(fix)));
}

std::string read_input(const std::string& path) {
  return path == "-" ? cm::read_standard_input(most_mebibytes) : cm::read_whole_file(path, most_mebibytes);
}

cm::SavedRun load(const std::string& path, std::string text, bool keeps_original, cm::Findings& left_out) {
  try {
    return cm::sole_run(cm::read_saved_runs(std::move(text), keeps_original), left_out);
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
        "Shows a run that was saved with --json, or the events of a watch as a timeline.",
        "  fabcheck report run.json\n"
        "  fabcheck report run.json --baseline last-week.json -o run.html\n"
        "  fabcheck report run.json --format junit > junit.xml\n"
        "  fabcheck report events.jsonl -o night.html\n",
        {{"RUN", "FILE", "The saved run or event log; - is standard input", text(path_), true},
         {"--format", "NAME",
          "text, html, junit, prometheus or json (default: by the output's extension, or text)",
          [this](const std::string& name) { choose_format(name); }, /*required=*/false,
          /*keeps_prefixes=*/true},
         {"--baseline", "FILE", "An earlier run: also show what changed since", file(baseline_path_)},
         {"--fail-on-change", "", "Fail if something is worse than in the baseline", flag(fails_on_change_)},
         {"-o,--output", "FILE", "Write the report there, replacing it in one step", file(output_path_)},
         {.names = "--label",
          .value_name = "KEY=VALUE",
          .help = "Put this label on every Prometheus series; repeat it for more",
          .read = [this](const std::string& label) { add_label(label); },
          .repeats = true},
         {"--dry-run", "", "Only check that the files can be read and written", flag(is_dry_run_)}}};
  }

  int run(Console& console) override {
    const Format& format = chosen_format();
    if (output_path_ == "-") output_path_.reset();
    check_output(format, console.wants_json());
    std::signal(SIGXFSZ, SIG_IGN);  // Then a write past `ulimit -f` fails, and is reported.

    std::string input = read_input(path_);
    if (cm::is_event_log(input))
      return report_events(cm::Timeline(cm::read_event_log(input)), format, console);
    cm::Findings left_out;
    cm::SavedRun saved =
        load(path_, std::move(input), console.wants_json() || format.name == json_format.name, left_out);
    std::optional<cm::Changes> changes;
    if (cm::Findings unused; baseline_path_)
      changes = cm::changes_between(load(*baseline_path_, read_input(*baseline_path_), false, unused).run,
                                    saved.run);
    if (is_dry_run_) return exit_status::pass;
    if (changes && fails_on_change_) cm::fail_if_worse(saved, *changes);
    console.error_lines(cm::findings_text(left_out, "fabcheck: not in the leader's report: "));

    const auto render = [&](const Format& as) {
      return as.render(saved, changes ? &*changes : nullptr, labels_);
    };
    write(render(format), console);
    if (console.wants_json()) console.document(render(json_format));
    return exit_status::of(saved.run.verdict);
  }

 private:
  void write(const std::string& report, Console& console) const {
    output_path_ ? cm::write_whole_file(*output_path_, report) : console.lines(report);
  }

  int report_events(const cm::Timeline& timeline, const Format& format, Console& console) const {
    if (baseline_path_ || format.render_events == nullptr)
      refuse("The event log of a watch has no baseline, and only the formats text, html and json.",
             "Choose one of those.");
    if (is_dry_run_) return exit_status::pass;
    write((timeline.*format.render_events)(), console);
    if (console.wants_json()) console.document(timeline.json());
    return exit_status::of(timeline.verdict());
  }

  void check_output(const Format& format, bool wants_json) const {
    if (fails_on_change_ && !baseline_path_)
      refuse("--fail-on-change has nothing to compare with.", "Add --baseline FILE.");
    if (!labels_.empty() && format.name != prometheus_format.name)
      refuse("Only Prometheus series take a --label.", "Add --format prometheus, or leave it out.");
    if (wants_json && !output_path_ && format.name != text_format.name) {
      refuse("--json and --format cannot both have standard output.", "Add -o FILE, or leave one out.");
    }
    const std::string output = output_path_.value_or("/dev/stdout");
    for (const std::string& input : {path_, baseline_path_.value_or(path_)}) {
      if (!cm::is_same_file(input == "-" ? "/dev/stdin" : input, output)) continue;
      refuse(fmt::format("The report would be written over the saved run \"{}\".",
                         input == "-" ? output : input),
             "Send the report to another file.");
    }
    if (!output_path_) return;
    if (wants_json && (output == "/dev/stdout" || cm::is_same_file(output, "/dev/stdout"))) {
      refuse("--json and -o cannot both have standard output.", "Give -o another file.");
    }
    cm::check_writable(output);
  }

  // An empty name, as from an unset variable, must fail rather than mean "none".
  static Reader file(std::optional<std::string>& target) {
    return [&target](const std::string& path) { target = path; };
  }

  void add_label(const std::string& label) {
    const std::string key = label.substr(0, label.find('='));
    if (key.size() + 1 >= label.size()) throw UsageError(fmt::format("\"{}\" is not KEY=VALUE.", label));
    if (!cm::may_label_a_run(key)) {
      throw UsageError(
          fmt::format("\"{}\" is a label of some series already, or is not a letter followed by letters, "
                      "digits and _. Choose another, such as run.",
                      key));
    }
    if (!labels_.try_emplace(key, label.substr(key.size() + 1)).second)
      throw UsageError(fmt::format("\"{}\" is given twice.", key));
  }

  void choose_format(const std::string& name) {
    for (const Format& format : formats) {
      if (format.name == cm::lower_case(name)) format_ = &format;
    }
    if (format_ == nullptr)
      throw UsageError(fmt::format("\"{}\" is not text, html, junit, prometheus or json.", name));
  }

  const Format& chosen_format() const {
    if (format_ != nullptr) return *format_;
    for (const Format& format : formats) {
      if (output_path_ && !format.extension.empty() && output_path_->ends_with(format.extension))
        return format;
    }
    return text_format;
  }

  std::string path_;
  std::optional<std::string> baseline_path_;
  std::optional<std::string> output_path_;
  const Format* format_ = nullptr;
  cm::RunLabels labels_;
  bool is_dry_run_ = false;
  bool fails_on_change_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> report_command() {
  return std::make_unique<ReportCommand>();
}

}  // namespace tools
