// The components of one shard, and which of them each may use. Only shard.cpp sees them all.
#pragma once

#include "actors/shard/acknowledgements/acknowledgement_tracker.hpp"
#include "actors/shard/admission/operator_actions.hpp"
#include "actors/shard/admission/submissions.hpp"
#include "actors/shard/dependencies/reevaluator.hpp"
#include "actors/shard/dispatch/claims.hpp"
#include "actors/shard/dispatch/delivery_dispatcher.hpp"
#include "actors/shard/dispatch/dispatch_waits.hpp"
#include "actors/shard/dispatch/reports.hpp"
#include "actors/shard/dispatch/service_holds.hpp"
#include "actors/shard/dispatch/status_reconciler.hpp"
#include "actors/shard/entities/accounts.hpp"
#include "actors/shard/entities/partners.hpp"
#include "actors/shard/inbound/inbound_documents.hpp"
#include "actors/shard/loading.hpp"
#include "actors/shard/messages/alert_dispatcher.hpp"
#include "actors/shard/retention/retention.hpp"
#include "actors/shard/schedules/schedule_adapter.hpp"
#include "actors/shard/schedules/schedules.hpp"
#include "actors/shard/sources/source_intake.hpp"

namespace waybill {

/// Each member uses only those above it.
struct ShardComponents {
  explicit ShardComponents(ShardContext shard_context) : context(std::move(shard_context)) {}

  const ShardContext context;
  const NodeSettings& settings = context.settings;
  const std::unique_ptr<StateStore> state_store_connection =
      context.node.state_stores.open_state_store(context.id);
  StateStore& state_store = *state_store_connection;

  // state/
  ShardTime time;
  CommitLog log{context};
  TaskTable tasks{context.id, state_store, log, context.node.get_loop(context.id).actors};
  TaskIndex index{state_store};
  AcknowledgementIndex acknowledgement_index{state_store};
  DispatchQueues queues{context};
  LeaseTable leases;
  ReevaluationQueue reevaluations;
  TaskRelations relations{tasks, reevaluations};
  TaskQueueing queueing{time, tasks, queues, reevaluations};
  Subscribers subscribers{context.node};
  AlertDigests alerts{context, time, log, subscribers};
  PartnerChanges partner_changes{time, log, queues, alerts};
  WorkflowHistories histories{log};
  TaskLifecycle lifecycle{{time, log, tasks, index, queues, queueing, leases, relations, reevaluations,
                           partner_changes, histories, alerts, acknowledgement_index},
                          settings.incarnation + context.id};

  // dispatch/
  Attempts attempts{settings, time, log, tasks, leases, lifecycle, partner_changes, histories};
  Workflows workflows{time, log, tasks, lifecycle, histories};
  MdnWaits mdn_waits{time, log, tasks, lifecycle};
  Reports reports{settings, time, log, tasks, leases, lifecycle, attempts, workflows, mdn_waits};
  DeliveryQueues delivery_queues{time, log, queues};
  Claims claims{time, log, tasks, queues, delivery_queues, attempts};
  DeliveryDispatcher dispatcher{settings, time, log, tasks, queues, reevaluations, delivery_queues, attempts};
  StatusReconciler reconciler{time, state_store, tasks, queues, queueing, lifecycle, partner_changes};
  ServiceHolds service_holds{state_store, tasks, queues, lifecycle};
  DispatchWaits dispatch_waits{time, queues, claims};

  // dependencies/
  Restarter restarter{time, log, tasks, index, queues, relations, reevaluations, lifecycle, partner_changes};
  Reevaluator reevaluator{time,          log,       tasks,    index,     queues,   relations,
                          reevaluations, lifecycle, attempts, restarter, mdn_waits};

  // retention/
  Retention retention{context, time, log, tasks, index, relations, lifecycle};
  Uploads uploads{context, time, log};

  // admission/
  TaskCreator creator{settings, time, log, tasks, index, queues, lifecycle, uploads};
  TaskReplies replies{time, tasks, relations, queues, delivery_queues, dispatch_waits};
  Submissions submissions{tasks, relations, uploads, creator, restarter, replies, workflows};
  OperatorActions actions{time, log, tasks, lifecycle, attempts, restarter, replies, workflows};

  // messages/
  Publisher publisher{time, log, tasks, index, subscribers, uploads, creator};
  AlertDispatcher alert_dispatcher{context, time, log, alerts, subscribers, publisher};

  // acknowledgements/
  AcknowledgementMatcher acknowledgement_matcher{time, log, tasks, acknowledgement_index, lifecycle, alerts};
  AcknowledgementGenerator acknowledgement_generator{time, log, creator};
  AcknowledgementTracker acknowledgements{{time, log, tasks, queues, acknowledgement_index, lifecycle,
                                           acknowledgement_matcher, acknowledgement_generator}};

  // inbound/
  InboundDocuments inbound{settings, log,     tasks,   index,     queues,          lifecycle,
                           uploads,  creator, replies, publisher, acknowledgements};

  // schedules/
  ScheduleAdapter schedule_adapter{log, tasks, creator, alerts, context.node.guard_run};
  Schedules schedules{schedule_adapter};

  // sources/
  SourceIntake sources{time, log, tasks, queues, lifecycle, creator, publisher};

  // entities/
  Accounts accounts{time, log, context.node.journal.shard_count()};
  Partners partners{time,
                    log,
                    queues,
                    delivery_queues,
                    relations,
                    partner_changes,
                    subscribers,
                    context.node.check_credentials,
                    context.node.reencrypt_credentials,
                    context.node.start_poll};

  TaskLoader loader{state_store,   tasks,           queues,   queueing,     relations,
                    reevaluations, partner_changes, attempts, service_holds};
};

}  // namespace waybill
