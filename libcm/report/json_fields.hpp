// The name that each member has in JSON, stated once for the writer and the reader.
#pragma once

#include <type_traits>

#include "report/changes.hpp"

namespace cm {

template <class Record, class Wanted>
concept RecordOf = std::same_as<std::remove_const_t<Record>, Wanted>;

// `field.required` is for what a record means nothing without; `field.always` is written even when empty.

void each_field(RecordOf<RoundTrips> auto& trips, auto& field) {
  field("min", trips.min);
  field.required("p50", trips.p50);
  field("p90", trips.p90);
  field.required("p99", trips.p99);
  field("p99_9", trips.p99_9);
  field("p99_99", trips.p99_99);
  field.required("max", trips.max);
  field("samples", trips.samples);
}

void each_field(RecordOf<Outage> auto& outage, auto& field) {
  field.required("start_seconds", outage.start_seconds);
  field.required("length_seconds", outage.length_seconds);
  field("lost", outage.lost);
}

void each_field(RecordOf<FeedFigures> auto& feed, auto& field) {
  field.required("packets", feed.packets);
  field("bytes", feed.bytes);
  field("first_packet_ms", feed.first_packet_ms);
  field("longest_gap_ms", feed.longest_gap_ms);
  field("largest_burst", feed.largest_burst);
  field("largest_packet", feed.largest_packet);
  field("malformed", feed.malformed);
  field("restarts", feed.restarts);
  field("ttl", feed.ttl);
}

void each_field(RecordOf<FeedPair> auto& pair, auto& field) {
  field.required("a", pair.a);
  field.required("b", pair.b);
  field("sent", pair.sent);
  field("lost_a", pair.lost_a);
  field("lost_b", pair.lost_b);
  field("lost_both", pair.lost_both);
}

void each_field(RecordOf<Flow> auto& flow, auto& field) {
  field.required("kind", flow.kind);
  field("from", flow.from);
  field("to", flow.to);
  field("group", flow.group);
  field("pkey", flow.pkey);
  field("tos", flow.tos);
  field("sl", flow.sl);
  field("flow_labels", flow.flow_labels);
  field("qp", flow.qp);
  field("size", flow.size);
  field("sent", flow.sent);
  field("received", flow.received);
  field("lost", flow.lost);
  field("duplicated", flow.duplicated);
  field("reordered", flow.reordered);
  field("corrupt", flow.corrupt);
  field("unverified", flow.unverified);
  field("lost_in_receiver", flow.lost_in_receiver);
  field("sent_before_join", flow.sent_before_join);
  field("retransmissions", flow.retransmissions);
  field("seconds", flow.seconds);
  field("messages_per_second", flow.messages_per_second);
  field("join_ms", flow.join_ms);
  field("rtt_us", flow.rtt_us);
  field("path_mtu", flow.path_mtu);
  field("path_rate_gbps", flow.path_rate_gbps);
  field("outages", flow.outages);
  field("arrived_tos", flow.arrived_tos);
  field("gbps", flow.gbps);
  field("limited_by", flow.limited_by);
  field("bits_per_second", flow.bits_per_second);
  field("join_delay_ms", flow.join_delay_ms);
  field("sent_while_joining", flow.sent_while_joining);
  field("group_port", flow.group_port);
  field("feed", flow.feed);
}

void each_field(RecordOf<Incast> auto& incast, auto& field) {
  field.required("to", incast.to);
  field("from", incast.from);
  field("tos", incast.tos);
  field("offered_gbps", incast.offered_gbps);
  field("gbps", incast.gbps);
  field("fairness", incast.fairness);
  field("sent", incast.sent);
  field("lost", incast.lost);
  field("lost_in_receiver", incast.lost_in_receiver);
  field("rtt_us", incast.rtt_us);
  field("limited_by", incast.limited_by);
}

void each_field(RecordOf<CheckLine> auto& line, auto& field) {
  field.required("name", line.name);
  field.required("result", line.result);
  field("criterion", line.criterion);
  field("figure", line.figure);
}

void each_field(RecordOf<Endpoint> auto& endpoint, auto& field) {
  field("name", endpoint.name);
  field("host", endpoint.host);
  field("device", endpoint.device);
  field("port", endpoint.port);
  field("transport", endpoint.transport);
  field("netdev", endpoint.netdev);
  field("address", endpoint.address);
  field("gid", endpoint.gid);
  field("gid_index", endpoint.gid_index);
  field("lid", endpoint.lid);
  field("pkey", endpoint.pkey);
  field("pkeys", endpoint.pkeys);
  field("active_mtu", endpoint.active_mtu);
  field("rate_gbps", endpoint.link.rate_gbps);
  field("width", endpoint.link.width);
  field("speed", endpoint.link.speed);
  field("pcie_gts", endpoint.link.pcie_gts);
  field("pcie_width", endpoint.link.pcie_width);
  field("switch", endpoint.far_end.name);
  field("switch_port", endpoint.far_end.port);
  field("inline_size", endpoint.inline_size);
  field("rail", endpoint.rail);
  field("guid", endpoint.guid);
  field("mac", endpoint.mac);
  field("firmware", endpoint.firmware);
  field("fec", endpoint.fec);
  field("pause", endpoint.flow_control.pause);
  field("pfc", endpoint.flow_control.pfc);
  field("trust", endpoint.flow_control.trust);
  field("send_gbps", endpoint.send_gbps);
  field("receive_gbps", endpoint.receive_gbps);
  field("counters", endpoint.counters);
  field("labels", endpoint.labels);
}

void each_field(RecordOf<Coverage> auto& coverage, auto& field) {
  field.required("planned", coverage.planned);
  field.required("tested", coverage.tested);
  field.required("listed", coverage.listed);
}

void each_field(RecordOf<PairProof> auto& proof, auto& field) {
  field.required("possible", proof.possible);
  field.required("probed", proof.probed);
  field.required("proven", proof.proven);
}

void each_field(RecordOf<PartitionResult> auto& partition, auto& field) {
  field.required("pkey", partition.pkey);
  field.always("full", partition.full);
  field.always("limited", partition.limited);
  field("talking", partition.talking);
  field("apart", partition.apart);
}

void each_field(RecordOf<Link> auto& link, auto& field) {
  field.required("from", link.from);
  field.required("to", link.to);
}

void each_field(RecordOf<TracedFabric::Switch> auto& one, auto& field) {
  field.required("name", one.name);
  field.required("tier", one.tier);
}

void each_field(RecordOf<TracedFabric::Way> auto& way, auto& field) {
  field.required("from", way.from);
  field.required("to", way.to);
  field("probes", way.probes);
  field("fault", way.fault);
}

void each_field(RecordOf<TracedFabric> auto& fabric, auto& field) {
  field.always("switches", fabric.switches);
  field.always("links", fabric.links);
}

void each_field(RecordOf<Finding> auto& finding, auto& field) {
  field.required("cause", finding.cause);
  field("severity", finding.severity);
  field("confidence", finding.confidence);
  field.always("hosts", finding.hosts);
  field("endpoints", finding.endpoints);
  field("links", finding.links);
  field.always("message", finding.message);
  field.always("evidence", finding.evidence);
  field.always("fix", finding.fix);
}

void each_field(RecordOf<RunResult> auto& run, auto& field) {
  field.always("tool", run.tool);
  field("provider", run.provider);
  field("role", run.role);
  field.required("result", run.verdict);
  field("return_status", run.return_status);
  field("started", run.started);
  field("seconds", run.seconds);
  field("title", run.title);
  field("version", run.version);
  field("command", run.command);
  field("checklist", run.checklist);
  field.always("endpoints", run.endpoints);
  field("left_out", run.left_out);
  field("coverage", run.coverage);
  field("isolated_label", run.isolated_label);
  field("plan", run.plan);
  field("partitions", run.partitions);
  field("incasts", run.incasts);
  field("traced", run.traced);
  field("feed_pairs", run.feed_pairs);
  field.always("flows", run.flows);
  field.always("findings", run.findings);
}

void each_field(RecordOf<FlowKey> auto& key, auto& field) {
  field.required("kind", key.kind);
  field("from", key.from);
  field("to", key.to);
  field("tos", key.tos);
  field("size", key.size);
}

void each_field(RecordOf<Change> auto& change, auto& field) {
  field("what", change.what);
  field("endpoint", change.endpoint);
  field("flow", change.flow);
  field("before", change.before);
  field("after", change.after);
}

void each_field(RecordOf<ChangeGroup> auto& group, auto& field) {
  field("what", group.what);
  field("endpoint", group.endpoint);
  field("count", group.count);
  field("before", group.before);
  field("after", group.after);
  field("worse", group.is_worse);
}

void each_field(RecordOf<Changes> auto& changes, auto& field) {
  field("baseline_result", changes.baseline_verdict);
  field("baseline_started", changes.baseline_started);
  field.always("new_findings", changes.new_findings);
  field.always("cleared_findings", changes.cleared_findings);
  field.always("endpoints", changes.endpoints);
  field.always("suspects", changes.suspects);
  field.always("flows", changes.flows);
}

}  // namespace cm
