import { edit } from "./editor.js";
import { preview } from "./preview.js";
import { ask } from "./project.js";

// A page that comes back from the history would show controls as they were when it was left.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const video = await ask("video");
document.getElementById("title").textContent = video.timing ? `${video.name} (${video.timing})` : video.name;
document.title = `${video.name} - lockon`;
(video.preview ? preview : edit)(video);
