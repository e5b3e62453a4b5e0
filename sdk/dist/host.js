// Generated from sdk/src by `npm run build`. Do not edit.
import{pathToFileURL as p}from"node:url";import{parentPort as c,Worker as f,workerData as m}from"node:worker_threads";import{MAX_MESSAGE_BYTES as d,serveWorker as g}from"./index.js";async function*a(r){let n=new TextDecoder,t="";for await(let o of r){let e=n.decode(o,{stream:!0}).split(`
`);e[0]=t+e[0],t=e.pop()??"",yield*e}}var u=1024;function w(r,{module:n,env:t}){let o=new f(new URL(import.meta.url),{workerData:n,env:{...process.env,...t},stdout:!0,resourceLimits:{maxOldGenerationSizeMb:u}}),e=(s,l)=>{let i=`${r} ${s} ${l.
replaceAll(`
`," ")}
`;Buffer.byteLength(i)<d?process.stdout.write(i):e("ended",`sent a message of over ${d>>20} MiB`)};return o.stdout.pipe(process.stderr,{end:!1}),o.on("message",s=>e("message",String(s))),o.on("error",
s=>e("ended",`crashed: ${s}`)),o.on("exit",s=>e("ended",`exited with code ${s}`)),o}async function k(){let r=new Map;for await(let n of a(process.stdin)){let[t="",o=""]=n.split(" ",2),e=n.slice(t.length+
o.length+2);o==="open"?r.set(t,w(t,JSON.parse(e))):o==="message"?r.get(t)?.postMessage(e):(r.get(t)?.terminate(),r.delete(t))}process.exit()}if(c){let{default:r}=await import(p(m).href);if(!r)throw new Error(
"its module has no default export");g(r,c)}else await k();
