/** The MIME type prevents the browser from rendering user content in this origin. */
export function download(name: string, parts: BlobPart[]) {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
