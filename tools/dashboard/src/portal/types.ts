// The responses of /v1/portal.
import type { AttemptRecord, Status } from "../lib/types";

export interface PortalSettings {
  name: string;
  held: boolean;
  allowed_types: string[];
  types: string[];
  fixed_types: string[];
  secret_state: "unsupported" | "none" | "active" | "rotating";
  secret?: string;
}

export interface Delivery {
  id: string;
  status: Status;
  message_type: string | null;
  content_type: string | null;
  size: number;
  created_at: string;
  updated_at: string;
  next_attempt_at: string | null;
  can_read: boolean;
  can_resend: boolean;
}

export type DeliveryAttempt = Pick<AttemptRecord, "number" | "started_at" | "ended_at" | "outcome" | "cause" | "status_code" | "output">;
