const ring = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";

const paths = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  tasks: "M9 6h12M9 12h12M9 18h12M4 6h.5M4 12h.5M4 18h.5",
  failures: "M12 4 3 20h18zM12 10v4M12 17v.5",
  services: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  "long-running": "M6 3h12M6 21h12M8 3v4l8 10v4M16 3v4L8 17v4",
  partners: "M4 8h15m-4-4 4 4-4 4M20 16H5m4-4-4 4 4 4",
  queues: "M3 8l9-4 9 4-9 4zM3 12.5l9 4 9-4M3 17l9 4 9-4",
  schedules: `${ring}M12 7v5l3 2`,
  nodes: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.5M8 17h.5",
  access: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 21c1-7 15-7 16 0",
  audit: "M6 3h9l4 4v14H6zM10 12h5M10 16h5",
  theme: `${ring}v18M12 8l7-1M12 13l9-1M12 18l7-1`,
  keys: "M3 6h18v12H3zM7 10h.5M12 10h.5M16.5 10h.5M8 14h8",
  leave: "M10 4H5v16h5M10 12h11m-4-4 4 4-4 4",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5",
  check: `${ring}M8 12l3 3 5-6`,
};

export type IconName = keyof typeof paths;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={paths[name]} />
  </svg>
);
