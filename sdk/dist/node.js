// Generated from sdk/src by `npm run build`. Do not edit.
import{spawn as K}from"node:child_process";import{randomUUID as x}from"node:crypto";import{once as M}from"node:events";import{request as N}from"node:http";import{text as I}from"node:stream/consumers";import{createHash as P,timingSafeEqual as b}from"node:crypto";import{once as S}from"node:events";import{createServer as A}from"node:http";import{text as R}from"node:stream/consumers";import{ExtensionServer as H,
MAX_MESSAGE_BYTES as _}from"./index.js";var T=l=>P("sha256").update(l).digest();async function E(l,n){if(!n.token)throw new Error("serveHttp needs a token");let i=new H(l),o=T(`Bearer ${n.token}`),r=({
method:s,headers:e})=>b(T(e.authorization??""),o)?s!=="POST"?405:e["content-length"]===void 0?411:Number(e["content-length"])>_?413:void 0:401,p=async(s,e)=>{let d=r(s);if(d)return void e.writeHead(d).
end();let m=new AbortController;e.on("close",()=>m.abort());let a=await R(s);e.writeHead(200,{"content-type":"text/event-stream","cache-control":"no-store"}),await i.receive(a,v=>e.write(`data: ${v}

`),m.signal),e.end()},c=A((s,e)=>{p(s,e).catch(()=>e.destroy())});await S(c.listen(n.port??0,n.host??"127.0.0.1"),"listening");let{address:f,family:g,port:u}=c.address();return{url:`http://${g==="IPv6"?
`[${f}]`:f}:${u}/`,async close(){let s=S(c.close(),"close");c.closeAllConnections(),await s}}}async function*w(l){let n=new TextDecoder,i="";for await(let o of l){let r=n.decode(o,{stream:!0}).split(`
`);r[0]=i+r[0],i=r.pop()??"",yield*r}}var k=class l{constructor(n,i,o,r){this.child=n;this.service=i;this.url=o;this.token=r}child;service;url;token;static async start({dir:n,binary:i="kairo",env:o,tools:r,stages:p}={}){let[c,f]=[x(),x()],
g={name:"application",version:"1",tools:r,...p},u=r||p?await E(g,{token:f}):void 0,s=u&&{url:u.url,token:f,required:!0,ask:!1},e=K(i,["serve","--port","0","--dir",n??"."],{env:{...process.env,...o,KAIRO_TOKEN:c,
KAIRO_EXTENSIONS:JSON.stringify({application:s})},stdio:["ignore","pipe","pipe"]}),d="";e.stderr.setEncoding("utf8").on("data",a=>{d=(d+a).slice(-2e3)});let m=()=>{e.kill()};process.on("exit",m);try{let a=await new Promise(
(v,t)=>{let h="";e.stdout.setEncoding("utf8").on("data",y=>{h+=y;let O=/ at (http:\S+)\r?\n/.exec(h)?.[1];O&&v(O)}),e.on("error",t).on("close",()=>{process.off("exit",m),t(new Error(`Kairo did not sta\
rt: ${d.trim()}`))})});return new l(e,u,a,c)}catch(a){throw await u?.close(),a}}async run(n,i={}){let{threadId:o=x(),signal:r,onQuestion:p,onEvent:c,...f}=i;r?.throwIfAborted();let g=`/api/threads/${encodeURIComponent(
o)}`,u=(a,v)=>this.post(g+a,v).then(I,()=>{}),s=()=>{u("/cancel",{})},e={message:n,thread_id:o,interactive:!!p,...f},d={threadId:o,text:"",workerOutputs:{}},m=!1;try{let a=await this.post("/api/orches\
trate/",e);for await(let v of w(a)){if(!v.startsWith("data:"))continue;let t=JSON.parse(v.slice(5));if(t.event==="turnStarted"&&(m=!0,r?.aborted&&s(),r?.addEventListener("abort",s)),m&&=t.event!=="com\
pleted"&&t.event!=="error",c?.(t),t.event==="asked"&&p)(async()=>u("/answer",{question:t.id,answer:await p(t.question)}))().catch(y=>a.destroy(y));else if(t.event==="node_update")d.workerOutputs=t.worker_outputs,
d.text=t.worker_outputs[t.node]?.summary??d.text;else if(t.event==="completed"||t.event==="error"){if(t.outcome)return{...d,outcome:t.outcome};if(t.event==="error")throw new Error(t.error)}}throw new Error(
"Kairo went away before the task ended")}finally{r?.removeEventListener("abort",s),m&&await u("/cancel",{})}}async close(){this.child.kill()&&await M(this.child,"close"),await this.service?.close()}async post(n,i){
let o={authorization:`Bearer ${this.token}`,"content-type":"application/json"},r=await new Promise((p,c)=>{N(this.url+n,{method:"POST",headers:o,agent:!1},p).on("error",c).end(JSON.stringify(i))});if((r.
statusCode??0)<300)return r;throw new Error(JSON.parse(await I(r)).error)}};import{Console as $}from"node:console";import{ExtensionServer as W}from"./index.js";async function C(l){let n=new W(l);globalThis.console=new $(process.stderr);let i=o=>{process.stdout.write(`${o}
`)};for await(let o of w(process.stdin))n.receive(o,i)}export{k as Kairo,E as serveHttp,C as serveStdio};
