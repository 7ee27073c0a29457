target_sources(cm_internal PRIVATE
  audience.cpp
  crew.cpp
  exchange.cpp
  histogram.cpp
  inflow.cpp
  payload.cpp
  ping_pong.cpp
  pump.cpp
  receiver.cpp
  receiver_report.cpp
  replies.cpp
  sender.cpp
  sender_report.cpp
  tally.cpp
  window.cpp
)
