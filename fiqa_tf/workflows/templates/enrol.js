"use strict";

const HOLD_MS = 1000; // how long the picture must stay acceptable
const READING_MS = 900; // how long a sentence stays before the next may replace it
const PAUSE_MS = 80;

const [camera, photo, advice, meter, quality, download, again, choose, file] = [
  "camera", "photo", "advice", "meter", "quality", "download", "again", "choose", "file",
].map((id) => document.getElementById(id));

let attempt = 0; // a new file or a restart makes older answers stale
let saidAt = -Infinity;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function assess(blob) {
  const response = await fetch("v1/assess", { method: "POST", body: blob }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.status === 413) throw new Error("This photo is too large; please choose a smaller one.");
  if (!response.ok) throw new Error("This file cannot be read as a photo; please try another.");
  return response.json();
}

function say(sentence, urgent = true) {
  if (sentence !== advice.textContent && (urgent || performance.now() - saidAt > READING_MS)) {
    advice.textContent = sentence;
    saidAt = performance.now();
  }
}

function showQuality(value) {
  meter.value = value ?? 0;
  quality.textContent = value == null ? "–" : Math.round(value);
}

function stopCamera() {
  camera.srcObject?.getTracks().forEach((track) => track.stop());
  camera.srcObject = null;
}

function showStill(blob) {
  stopCamera();
  URL.revokeObjectURL(photo.src);
  photo.src = download.href = URL.createObjectURL(blob);
  camera.hidden = download.hidden = true;
  photo.hidden = again.hidden = false;
}

// Only the preview is mirrored: the frame that is scored and saved is as the camera saw it.
function grabFrame() {
  const canvas = new OffscreenCanvas(camera.videoWidth, camera.videoHeight);
  canvas.getContext("2d").drawImage(camera, 0, 0);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
}

async function watchCamera() {
  const mine = ++attempt;
  camera.hidden = false;
  photo.hidden = download.hidden = again.hidden = true;
  showQuality(null);
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: 1280, height: 720 } });
    if (mine !== attempt) return stream.getTracks().forEach((track) => track.stop());
    camera.srcObject = stream;
    await camera.play();
  } catch {
    if (mine === attempt) say("There is no camera to use. You can drop or choose a photo instead.");
    return;
  }
  let best = null;
  let goodSince = 0;
  for (; mine === attempt; await sleep(PAUSE_MS)) {
    const blob = await grabFrame();
    const result = await assess(blob).catch((error) => ({ advice: [error.message] }));
    if (mine !== attempt) return;
    showQuality(result.quality);
    say(result.accept ? "Good. Please hold still." : result.advice[0], false);
    if (!result.accept) {
      best = null;
      continue;
    }
    if (!best) goodSince = performance.now();
    if (!best || result.quality > best.quality) best = { blob, quality: result.quality };
    if (performance.now() - goodSince >= HOLD_MS) {
      showStill(best.blob);
      showQuality(best.quality);
      download.hidden = false;
      return say("Your photo is ready.");
    }
  }
}

async function checkFile(blob) {
  if (!blob) return;
  const mine = ++attempt;
  showStill(blob);
  showQuality(null);
  const result = await assess(blob).catch((error) => ({ advice: [error.message] }));
  if (mine !== attempt) return;
  showQuality(result.quality);
  say(result.accept ? "This photo is good." : result.advice[0]);
}

again.onclick = watchCamera;
choose.onclick = () => file.click();
file.onchange = () => {
  checkFile(file.files[0]);
  file.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  checkFile(event.dataTransfer.files[0]);
};
watchCamera();
