import { Empty } from "../ui/layout";

export const NoTasksYet = () => (
  <Empty title="No tasks yet">
    <p>Submit one, and let any program do it:</p>
    <pre>{`waybill submit greet '{"name": "Ada"}'\nwaybill work greet -- cat`}</pre>
  </Empty>
);
