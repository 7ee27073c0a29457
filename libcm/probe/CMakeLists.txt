target_sources(cm_internal PRIVATE
)
